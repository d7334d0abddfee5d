use std::{
    io::{BufRead, BufReader, Write},
    net::TcpStream,
};

use crate::{conventions::gzip, support::*};

const MEBIBYTE: usize = 1 << 20;
const MEMORY_CAP: usize = 512 * MEBIBYTE;

/// Sends a request's head, and nothing of its body.
fn open(server: &Server, request: &str, token: &str, headers: &str) -> TcpStream {
    let mut connection = TcpStream::connect(server.base.trim_start_matches("http://")).unwrap();
    write!(connection, "{request} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {token}\r\n{headers}\r\n\r\n").unwrap();
    connection
}

fn status(connection: &TcpStream) -> String {
    BufReader::new(connection).lines().next().unwrap().unwrap()[9..12].to_owned()
}

/// The most that the process has ever held, which is what a cap would have killed it for.
fn peak_memory(server: &Server) -> usize {
    let status = std::fs::read_to_string(format!("/proc/{}/status", server.id())).unwrap();
    status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap().parse::<usize>().unwrap() * 1024
}

#[test]
fn a_body_is_not_awaited_before_its_token_and_size_are_checked() {
    let server = Server::start("");
    for (request, token, mebibytes, expected) in [
        ("POST /v1/telemetry/calls", "wrong", 60, "401"),
        ("PUT /v1/catalogue", ADMIN_TOKEN, 65, "413"),
        ("POST /v1/decisions/send", ADMIN_TOKEN, 17, "413"),
    ] {
        assert_eq!(
            status(&open(&server, request, token, &format!("Content-Length: {}", mebibytes * MEBIBYTE))),
            expected
        );
    }
}

#[test]
fn hostile_bodies_and_clients_stay_within_512_mebibytes_while_decisions_flow() {
    let server = Server::with_catalogue("privacy.level = full");
    server
        .post("/v1/telemetry/calls", vec![call(json!({"actor": "x".repeat(200)})).to_string(); 10_000].join("\n"))
        .ok();
    let unread_exports = [(); 12].map(|()| open(&server, "GET /v1/telemetry/calls", ADMIN_TOKEN, "Accept: text/csv"));
    let stalled = [100, 100, MEBIBYTE]
        .map(|length| open(&server, "POST /v1/telemetry/calls", ADMIN_TOKEN, &format!("Content-Length: {length}")));

    let message = |bytes: usize| format!(r#"{{"role": "user", "content": "{}"}}"#, "x".repeat(bytes - 40));
    let messages = "/v1/conversations/c/messages";
    let attacks = [
        (messages, "identity", message(64 * MEBIBYTE).into_bytes(), 3, 200),
        (messages, "identity", vec![message(MEBIBYTE); 63].join("\n").into_bytes(), 2, 200),
        (messages, "identity", message(4 * MEBIBYTE).into_bytes(), 12, 200),
        (messages, "gzip", gzip(&vec![b' '; MEBIBYTE]).repeat(2_000), 4, 413),
        ("/v1/telemetry/calls", "identity", vec![b'['; 8 * MEBIBYTE], 2, 400),
        ("/v1/telemetry/calls", "identity", format!("[{}0]", "0,".repeat(30 * MEBIBYTE)).into_bytes(), 2, 413),
        (
            "/v1/decisions/send",
            "identity",
            format!(r#"{{"toolSchemas": [{}{}]}}"#, "[".repeat(100_000), "]".repeat(100_000)).into_bytes(),
            2,
            422,
        ),
    ];
    std::thread::scope(|threads| {
        let mut attackers = Vec::new();
        for (path, encoding, body, copies, expected) in &attacks {
            let server = &server;
            attackers.extend((0..*copies).map(|_| {
                threads.spawn(move || {
                    // One that is turned away for now may not even get to finish sending.
                    eventually("it had its turn", || {
                        let reply = server
                            .try_send("POST", path, &[("Content-Encoding", encoding)], body)
                            .filter(|reply| reply.status != 503);
                        reply.inspect(|reply| assert_eq!(reply.status, *expected, "{}", reply.text())).is_some()
                    });
                })
            }));
        }
        while attackers.iter().any(|attacker| !attacker.is_finished()) {
            server.post("/v1/decisions/tool-call", json!({"configuration": "outside", "tool": "logs"})).ok();
            std::thread::sleep(std::time::Duration::from_millis(50));
        }
    });
    assert_eq!(stalled.each_ref().map(status), ["408"; 3]);
    assert_eq!(unread_exports.each_ref().map(status), ["200"; 12]);
    assert!(peak_memory(&server) < MEMORY_CAP, "{} MiB", peak_memory(&server) / MEBIBYTE);
}
