//! Who owns a run that a decision has started, also after its record has been purged.

use chrono::TimeDelta;

use crate::support::*;

const DECIDE: &str = "/v1/decisions/tool-call";
const PURGE: &str = "/v1/jobs/privacy-purge/runs";

fn in_run(changes: Value) -> Value {
    with(json!({"configuration": "inside", "tool": "search", "run": "r"}), changes)
}

#[test]
fn another_app_or_configuration_cannot_take_the_run_over_or_read_its_decisions() {
    let server = Server::with_catalogue("");
    let shop = server.token(json!({"name": "shop", "scopes": ["runtime"]}));
    let bound = server.token(json!({"name": "b", "app": "shop", "scopes": ["runtime"], "configurations": ["outside"]}));
    shop.post(DECIDE, in_run(json!({}))).ok();
    for stranger in [&*server, &bound] {
        stranger.post("/v1/runs", json!({"id": "r", "configuration": "outside"})).problem(409);
    }
    assert_eq!(bound.all("/v1/runs/r/decisions"), json!([]));
    shop.post("/v1/runs", json!({"id": "r", "configuration": "inside", "actor": "editor"})).ok();
}

#[test]
fn a_token_that_is_bound_to_the_runs_actor_does_not_see_another_actors_decisions_in_it() {
    let server = Server::with_catalogue("");
    let shop = server.token(json!({"name": "shop", "scopes": ["runtime"]}));
    let editor = server.token(json!({"name": "e", "app": "shop", "scopes": ["runtime"], "actor": "editor"}));
    for actor in [json!("editor"), json!("other"), Value::Null] {
        shop.post(DECIDE, in_run(json!({"actor": actor}))).ok();
    }
    assert_eq!(column(&shop.all("/v1/runs/r/decisions"), "actor"), json!(["editor", "other", null]));
    assert_eq!(column(&editor.all("/v1/runs/r/decisions"), "actor"), json!(["editor", null]));
}

#[test]
fn erasure_finds_the_anonymous_rows_of_a_run_whose_record_is_gone() {
    let server = Server::with_catalogue("privacy.retention.agentRun = 1\nprivacy.level = full");
    server.post(DECIDE, in_run(json!({}))).ok();
    server.post("/v1/runs", json!({"id": "r", "configuration": "inside", "actor": "editor"})).ok();
    server.post("/v1/approvals", in_run(json!({"tool": "publish", "arguments": {"note": "private"}}))).ok();
    server.patch("/v1/runs/r", json!({"status": "completed"})).ok();
    server.set_clock_ahead(TimeDelta::days(2));
    server.post(PURGE, "").ok();
    server.get("/v1/runs/r").problem(404);

    let counts = || ["/v1/decisions", "/v1/approvals"].map(|list| server.all(list).as_array().unwrap().len());
    assert_eq!(counts(), [1, 1]);
    server.delete("/v1/actors/editor/data").ok();
    assert_eq!(counts(), [0, 0]);
}

#[test]
fn a_run_that_still_asks_for_decisions_is_not_purged() {
    let server = Server::with_catalogue("privacy.retention.approval = 2");
    for run in ["busy", "idle"] {
        server.post(DECIDE, in_run(json!({"run": run}))).ok();
    }
    server.set_clock_ahead(TimeDelta::days(3));
    server.post(DECIDE, in_run(json!({"run": "busy"}))).ok();
    server.post(PURGE, "").ok();
    assert_eq!(column(&server.all("/v1/runs"), "id"), json!(["busy"]));
}
