//! Creating, expiring and revoking API tokens.

use chrono::TimeDelta;

use crate::support::*;

#[test]
fn a_secret_is_shown_once_and_never_stored() {
    let server = Server::start("");
    let created = server.post("/v1/tokens", json!({"name": "ci", "scopes": ["read"]}));
    assert_eq!(created.status, 201);
    let secret = created.ok()["token"].as_str().unwrap().to_owned();

    server.with_token(Some(&secret)).get("/v1/policy").ok();
    assert_has(&server.all("/v1/tokens"), json!([{"name": "ci", "scopes": ["read"], "expiresAt": null}]));
    assert!(!server.get("/v1/tokens").text().contains(&secret) && !server.log().contains(&secret));
    assert_eq!(server.database.tables_with(&secret), [""; 0]);
    assert_eq!(server.post("/v1/tokens", json!({"name": "ci", "scopes": []})).faults(), json!(["/scopes"]));
}

#[test]
fn a_token_ends_when_it_expires() {
    let server = Server::start("");
    let expiring = |at| server.post("/v1/tokens", json!({"name": "brief", "scopes": ["read"], "expiresAt": at}));
    assert_eq!(expiring(days_ago(1)).faults(), json!(["/expiresAt"]));
    let client = server.with_token(expiring(ago(TimeDelta::seconds(-3))).ok()["token"].as_str());
    eventually("the token expired", || client.get("/v1/policy").status == 401);
}

#[test]
fn a_revoked_token_and_a_disabled_user_stop_working_on_every_replica() {
    let first = Server::with_catalogue("");
    let second = Server::on(&first.database, "");
    let created = first.post("/v1/tokens", json!({"name": "app", "scopes": ["runtime"]})).ok();
    let [here, there] = [&first, &second].map(|server| server.with_token(created["token"].as_str()));
    let decide = |client: &Client| {
        client.post("/v1/decisions/tool-call", json!({"configuration": "inside", "tool": "search", "actor": "editor"}))
    };
    eventually("the second replica knew the token", || decide(&there).status == 200);
    assert_eq!(decide(&there).ok()["verdict"], "allowed");

    first.patch("/v1/users/editor", json!({"active": false})).ok();
    assert_eq!(decide(&here).ok()["gates"]["access"]["reason"], "actorUnresolved");
    eventually("the second replica refused the user", || decide(&there).ok()["verdict"] == "blocked");

    first.delete(&format!("/v1/tokens/{}", created["id"].as_str().unwrap())).ok();
    decide(&here).problem(401);
    eventually("the second replica refused the token", || decide(&there).status == 401);
}
