//! Writing content, reading it back, and who may see it.

use crate::support::*;

#[test]
fn full_content_reads_back_exactly() {
    let server = Server::with_catalogue("privacy.level = full");
    let content = r#"{"nul":"a\u0000b", "half":"\ud800", "big":123456789012345678901234567890.10, "z":1, "z":2}"#;
    server.post("/v1/runs", json!({"id": "r", "configuration": "inside"})).ok();
    server.post("/v1/runs/r/events", format!(r#"{{"kind": "input", "content": {content}}}"#)).ok();
    server.patch("/v1/runs/r", format!(r#"{{"answer": {content}}}"#)).ok();
    server.post("/v1/conversations/c/messages", format!(r#"{{"role": "user", "content": {content}}}"#)).ok();
    for path in ["/v1/runs/r", "/v1/runs/r/events", "/v1/conversations/c/messages"] {
        assert!(server.get(path).text().contains(content), "{path}");
    }
}

#[test]
fn a_run_ends_once_and_takes_late_writes() {
    let server = Server::with_catalogue("");
    let run = json!({"id": "r", "configuration": "inside", "actor": "editor"});
    assert_eq!([server.post("/v1/runs", &run).status, server.post("/v1/runs", &run).status], [201, 200]);
    server.post("/v1/runs", with(run, json!({"actor": "root"}))).problem(409);

    server.patch("/v1/runs/r", json!({"status": "waitingForApproval", "resumeState": {"step": 2}})).ok();
    assert_eq!(server.get("/v1/runs/r").ok()["resumeState"], json!({"step": 2}));
    assert_has(&server.all("/v1/runs?status=waitingForApproval&actor=editor"), json!([{"id": "r"}]));
    server.patch("/v1/runs/r", json!({"resumeState": null})).ok();
    assert_has(&server.get("/v1/runs/r").ok(), json!({"status": "waitingForApproval", "resumeState": null}));
    server.patch("/v1/runs/r", json!({"resumeState": 3})).ok();
    let ended = server.patch("/v1/runs/r", json!({"status": "completed"})).ok();
    assert_eq!(server.patch("/v1/runs/r", json!({"status": "running"})).problem(409)["code"], "runEnded");
    server.patch("/v1/runs/r", json!({"status": "completed", "resumeState": "late"})).ok();
    assert_has(&server.get("/v1/runs/r").ok(), json!({"resumeState": null, "endedAt": ended["endedAt"]}));
    // A run never ends before its latest activity.
    server.post("/v1/runs/r/events", json!({"kind": "tool"})).ok();
    assert_eq!(server.get("/v1/runs/r").ok()["endedAt"], server.all("/v1/runs/r/events")[0]["occurredAt"]);
    server.post("/v1/runs/none/events", json!({"kind": "tool"})).problem(404);
    server.get("/v1/runs/none/events").problem(404);
}

#[test]
fn messages_keep_their_order_and_ids_count_within_one_conversation() {
    let (server, at) = (Server::start(""), days_ago(0));
    let messages: Value =
        ["z", "a", "m"].iter().map(|id| json!({"id": id, "occurredAt": at, "role": "user", "content": id})).collect();
    let accepted = ["one", "one", "two"]
        .map(|id| server.post(&format!("/v1/conversations/{id}/messages"), &messages).ok()["accepted"].clone());
    assert_eq!(accepted, [3, 0, 3]);
    assert_eq!(column(&server.all("/v1/conversations/one/messages"), "content"), json!(["z", "a", "m"]));
    assert_eq!(server.post("/v1/conversations/one/messages", json!({"role": "user"})).faults(), json!(["/content"]));

    server.delete("/v1/conversations/one").ok();
    server.get("/v1/conversations/one/messages").problem(404);
    assert_has(&server.all("/v1/conversations"), json!([{"id": "two", "messageCount": 3}]));
}

#[test]
fn only_the_content_scope_sees_details() {
    let server = Server::start("privacy.level = full");
    server
        .post("/v1/evaluations", json!({"set": "s", "modelId": "m", "grader": "g", "meanScore": 1, "details": "d"}))
        .ok();
    server.post("/v1/skill-audit", json!({"event": "e", "skill": "s", "details": "d"})).ok();
    for (path, (scope, details)) in
        itertools::iproduct!(["/v1/evaluations", "/v1/skill-audit"], [("read", json!(null)), ("content", json!("d"))])
    {
        assert_has(&server.scoped(scope).all(path), json!([{"details": details, "detailsBytes": 3}]));
    }
}

#[test]
fn a_person_is_exported_and_erased_everywhere_and_nobody_else() {
    let server = Server::with_catalogue("privacy.level = full");
    let replica = Server::on(&server.database, "");
    for actor in ["person-1", "person-2"] {
        let named = |record| with(record, json!({"actor": actor}));
        server.put(&format!("/v1/users/{actor}"), "{}").ok();
        server.patch(&format!("/v1/users/{actor}"), json!({"name": "Someone"})).ok();
        server.post("/v1/runs", named(json!({"id": format!("own of {actor}"), "configuration": "inside"}))).ok();
        let joined =
            server.post("/v1/runs", json!({"configuration": "inside"})).ok()["id"].as_str().unwrap().to_owned();
        server
            .post(
                &format!("/v1/runs/{joined}/events"),
                json!([named(json!({"kind": "approval"})), {"kind": "input", "content": actor}]),
            )
            .ok();
        server.patch(&format!("/v1/runs/{joined}"), json!({"status": "completed"})).ok();
        server
            .post(
                &format!("/v1/conversations/{actor}/messages"),
                json!([named(json!({"role": "user", "content": "q"})), {"role": "assistant", "content": "a"}]),
            )
            .ok();
        server
            .post(
                "/v1/telemetry/calls",
                json!([named(call(json!({}))), named(call(json!({"occurredAt": days_ago(3)})))]),
            )
            .ok();
        server.post("/v1/decisions/tool-call", named(json!({"configuration": "outside", "tool": "logs"}))).ok();
        server.post("/v1/skill-audit", named(json!({"event": "e", "skill": "s"}))).ok();
    }
    let export = server.get("/v1/actors/person-1/data");
    assert!(!export.text().contains("person-2"));
    assert_has(
        &export.ok(),
        json!({
            "user": {"name": "Someone"}, "ledger": [{}, {}], "catalogueHistory": [{}, {}], "telemetry": [{}, {}], "governance": [{}], "skillAudit": [{}],
            "runs": [{"events": [{}, {"content": "person-1"}]}, {"run": {"id": "own of person-1"}, "events": []}], "conversations": [{"messages": [{}, {}]}],
        }),
    );
    let other = server.get("/v1/actors/person-2/data").ok();

    assert_has(
        &server.delete("/v1/actors/person-1/data").ok()["deleted"],
        json!({
            "conversation": 1, "agentRun": 1, "approval": 1, "telemetry": 2, "governance": 1, "skillAudit": 1, "ledger": 2, "user": 1, "catalogueHistory": 2,
        }),
    );
    assert_eq!(server.database.tables_with("person-1"), [""; 0]);
    assert_eq!(server.get("/v1/actors/person-2/data").ok(), other);
    assert_eq!(server.get("/v1/telemetry/provider-health").ok()["items"][2]["calls"], 1);
    assert!(!server.log().contains("person-1"));
    eventually("the replica forgot the user", || replica.get("/v1/catalogue").ok() == server.get("/v1/catalogue").ok());
}
