//! Small writes to conversations and runs use group commit, and each is still answered as if it were alone.

use crate::support::*;

fn with_runs(count: usize) -> (Server, [Client; 2]) {
    let server = Server::with_catalogue("privacy.level = full");
    let apps = ["own", "other"].map(|name| server.token(json!({"name": name, "scopes": ["runtime"]})));
    for number in 0..count {
        apps[0].post("/v1/runs", json!({"id": format!("r-{number}"), "configuration": "inside"})).ok();
        apps[0].post(&format!("/v1/conversations/c-{number}/messages"), json!({"role": "user", "content": 0})).ok();
    }
    (server, apps)
}

#[test]
fn concurrent_writes_are_counted_refused_and_deduplicated_separately() {
    let ((server, [own, other]), time) = (with_runs(3), days_ago(1));
    let accepted = at_once(24, |writer| {
        let (events, messages) =
            (format!("/v1/runs/r-{}/events", writer % 3), format!("/v1/conversations/c-{}/messages", writer % 3));
        let mut accepted = [0, 0];
        for round in 0..10 {
            // Each record is sent by two writers.
            let record = json!({"id": format!("{}-{round}", writer / 6), "occurredAt": time, "content": round});
            let (event, message) =
                (with(record.clone(), json!({"kind": "tool"})), with(record, json!({"role": "user"})));
            if writer >= 18 {
                other.post(&events, &event).problem(404);
                other.post(&messages, &message).problem(409);
                continue;
            }
            accepted[0] += own.post(&events, event).ok()["accepted"].as_i64().unwrap();
            accepted[1] += own.post(&messages, message).ok()["accepted"].as_i64().unwrap();
        }
        accepted
    });
    assert_eq!([0, 1].map(|kind| accepted.iter().map(|it| it[kind]).sum::<i64>()), [90, 90]);
    assert_eq!(["run_events", "messages"].map(|table| server.database.count(table)), [90, 93]);
    assert_eq!(column(&server.all("/v1/conversations"), "messageCount"), json!([31, 31, 31]));
}

#[test]
fn a_locked_record_delays_only_its_own_writes() {
    let (server, [own, _]) = with_runs(2);
    let write = |number: usize| {
        let paths = [format!("/v1/runs/r-{number}/events"), format!("/v1/conversations/c-{number}/messages")];
        let bodies = [json!({"kind": "tool"}), json!({"role": "user", "content": 1})];
        at_once(2, |kind| own.post(&paths[kind], &bodies[kind]).ok()["accepted"].clone())
    };
    let mut blocker = server.database.connect();
    blocker
        .batch_execute("BEGIN; SELECT FROM runs WHERE id = 'r-0' FOR UPDATE; SELECT FROM conversations WHERE id = 'c-0' FOR UPDATE")
        .unwrap();
    std::thread::scope(|threads| {
        let held_up = threads.spawn(|| write(0));
        eventually("both waited", || server.database.waiting() == 2);
        assert_eq!((write(1), held_up.is_finished()), (vec![json!(1); 2], false));
        drop(blocker);
        assert_eq!(held_up.join().unwrap(), [1, 1]);
    });
}
