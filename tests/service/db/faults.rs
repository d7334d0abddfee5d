//! Nothing that was acknowledged is lost when the server or the database fails.

use std::{
    collections::BTreeSet,
    io::{Read, Write},
    net::TcpStream,
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering},
    },
};

use llmgov::store::db::cluster::Cluster;
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

use crate::support::*;

/// Reports calls and asks for refused tools on several connections until `disrupt` is done.
/// Gives the correlation ids of the calls and of the decisions that were acknowledged.
fn under_load(client: &Client, disrupt: impl FnOnce(&dyn Fn() -> usize)) -> [BTreeSet<String>; 2] {
    struct StopOnDrop<'a>(&'a AtomicBool);
    impl Drop for StopOnDrop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
        }
    }
    let (acknowledged, is_done) = (Mutex::<[BTreeSet<String>; 2]>::default(), AtomicBool::new(false));
    std::thread::scope(|threads| {
        let _stop = StopOnDrop(&is_done);
        for thread in 0..6 {
            let (acknowledged, is_done) = (&acknowledged, &is_done);
            threads.spawn(move || {
                for id in
                    (0..).map(|count| format!("{thread}-{count}")).take_while(|_| !is_done.load(Ordering::Relaxed))
                {
                    let (path, body) = match thread % 2 {
                        0 => ("/v1/telemetry/calls", call(json!({"correlationId": id}))),
                        _ => (
                            "/v1/decisions/tool-call",
                            json!({"configuration": "outside", "tool": "logs", "correlationId": id}),
                        ),
                    };
                    match client.try_send("POST", path, &[], body.to_string()) {
                        Some(reply) if reply.status == 200 => drop(acknowledged.lock().unwrap()[thread % 2].insert(id)),
                        reply => {
                            reply.inspect(|reply| drop(reply.problem(503)));
                            std::thread::sleep(std::time::Duration::from_millis(50));
                        }
                    }
                }
            });
        }
        let count = || acknowledged.lock().unwrap().iter().map(BTreeSet::len).min().unwrap();
        eventually("the load was flowing", || count() > 100);
        disrupt(&count);
    });
    acknowledged.into_inner().unwrap()
}

fn assert_nothing_is_lost(server: &Server, acknowledged: [BTreeSet<String>; 2]) {
    let reports = [
        ("calls", "/v1/telemetry/summary?groupBy=provider", "calls"),
        ("events", "/v1/governance/denials", "enforced"),
    ];
    for ((table, report, field), acknowledged) in reports.into_iter().zip(acknowledged) {
        let stored = BTreeSet::from_iter(
            server.database.texts(&format!("SELECT correlation_id FROM {table}")).into_iter().flatten(),
        );
        assert!(acknowledged.is_subset(&stored), "{table}");
        assert_eq!(server.get(report).ok()["items"][0][field], server.database.count(table));
    }
}

#[test]
fn a_killed_server_loses_no_acknowledged_row() {
    let mut server = Server::with_catalogue("");
    let acknowledged = under_load(&Client::clone(&server), |_| assert!(!server.stop(Signal::SIGKILL).success()));
    assert_nothing_is_lost(&Server::on(&server.database, ""), acknowledged);
}

#[test]
fn without_postgres_callers_get_503_and_the_server_recovers_by_itself() {
    let directory = scratch();
    let cluster = Cluster::serve(directory.path()).unwrap();
    let server = Server::on(&Database::at(&cluster.url()), "");
    server.put("/v1/catalogue", catalogue()).ok();
    let signal_postgres = |signal| {
        let postmaster = std::fs::read_to_string(directory.path().join("postgres/postmaster.pid"))
            .unwrap()
            .lines()
            .next()
            .unwrap()
            .to_owned();
        let children = std::fs::read_to_string(format!("/proc/{postmaster}/task/{postmaster}/children")).unwrap();
        for id in children.split_whitespace().chain([&*postmaster]) {
            kill(Pid::from_raw(id.parse().unwrap()), signal).ok();
        }
    };
    let allowed_call = json!({"configuration": "inside", "tool": "search"});

    let acknowledged = under_load(&server, |count| {
        // The database is frozen first. Unlike a dead one, it returns no error, so callers could hang.
        signal_postgres(Signal::SIGSTOP);
        let replies = [
            server.get("/v1/telemetry/calls"),
            server.post("/v1/decisions/tool-call", &allowed_call),
            server.get("/readyz"),
        ];
        let still_open = [server.get("/healthz"), server.get("/metrics")];
        signal_postgres(Signal::SIGKILL);
        replies.iter().for_each(|reply| drop(reply.problem(503)));
        assert_eq!(still_open.map(|reply| reply.status), [200, 200]);
        let before = count();
        eventually("writes flowed again", || count() > before + 50);
    });
    assert_eq!(server.post("/v1/decisions/tool-call", &allowed_call).ok()["verdict"], "allowed");
    assert_nothing_is_lost(&server, acknowledged);
}

#[test]
fn sigterm_lets_a_request_under_way_finish() {
    let mut server = Server::start("");
    let body = call(json!({})).to_string();
    let mut connection = TcpStream::connect(server.base.trim_start_matches("http://")).unwrap();
    let head = format!(
        "Host: x\r\nAuthorization: Bearer {ADMIN_TOKEN}\r\nExpect: 100-continue\r\nContent-Length: {}",
        body.len()
    );
    write!(connection, "POST /v1/telemetry/calls HTTP/1.1\r\n{head}\r\n\r\n").unwrap();
    connection.read_exact(&mut [0; b"HTTP/1.1 100 Continue\r\n\r\n".len()]).unwrap();

    server.signal(Signal::SIGTERM);
    eventually("it took no new connection", || server.with_token(None).try_send("GET", "/healthz", &[], "").is_none());
    connection.write_all(body.as_bytes()).unwrap();
    let mut answer = String::new();
    connection.read_to_string(&mut answer).unwrap();
    assert!(answer.starts_with("HTTP/1.1 200"), "{answer}");
    assert!(server.stop(Signal::SIGTERM).success());
    assert_eq!(server.database.count("calls"), 1);
}

#[test]
fn an_abandoned_request_leaves_no_transaction_behind() {
    let server = Server::with_catalogue("");
    let mut blocker = server.database.connect();
    blocker.batch_execute("BEGIN; LOCK revisions").unwrap();
    server.put("/v1/users/new", "{}").problem(503);
    drop(blocker);
    let open = "pg_stat_activity WHERE datname = current_database() AND state = 'idle in transaction'";
    eventually("the server had recovered", || server.get("/readyz").status == 200 && server.database.count(open) == 0);
    assert_eq!(server.put("/v1/users/new", "{}").status, 201);
}
