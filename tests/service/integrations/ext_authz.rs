//! The check of MCP requests that a gateway forwards. `tests/clients/envoy` runs it behind a real Envoy.

use super::authzen::approve;
use crate::support::*;

const PATH: &str = "/v1/integrations/ext-authz/inside/wiki/mcp";
const ACTOR: (&str, &str) = ("X-Llmgov-Actor", "editor");

/// The tool `find` may be called freely, and `pages.delete` needs a person.
fn with_wiki() -> Server {
    let server = Server::with_catalogue("");
    server
        .post("/v1/imports/mcp-tools?server=wiki", json!({"tools": [{"name": "find"}, {"name": "pages.delete"}]}))
        .ok();
    for tool in server.all("/v1/tools?q=mcp_wiki").as_array().unwrap() {
        let is_free = tool["mcp"]["name"] == "find";
        let patch = json!({"active": true, "dataClass": "publicContent", "requiresApproval": !is_free});
        server.patch(&format!("/v1/tools/{}", tool["id"].as_str().unwrap()), patch).ok();
    }
    server
}

fn call(id: u32, name: &str, arguments: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": {"name": name, "arguments": arguments, "_meta": {}}})
}

fn check(server: &Server, body: impl ToString) -> Reply {
    server.send("POST", PATH, &[ACTOR], body.to_string())
}

#[track_caller]
fn refusal(reply: Reply) -> Value {
    assert_eq!((reply.status, reply.header("content-type")), (403, "application/json"), "{}", reply.text());
    serde_json::from_slice(&reply.bytes).unwrap()
}

#[track_caller]
fn assert_refused(reply: Reply, cause: &str) {
    let message = refusal(reply)["error"]["message"].as_str().unwrap().to_owned();
    assert!(message.starts_with("llmgov: ") && message.contains(cause), "{message}");
}

fn approve_pending(server: &Server) {
    approve(server, &server.all("/v1/approvals?status=pending")[0]["id"]);
}

#[test]
fn a_call_is_decided_and_logged_and_an_approved_one_passes_once() {
    let server = with_wiki();
    assert_eq!(check(&server, call(1, "find", Value::Null)).status, 200);
    assert_has(
        &server.all("/v1/decisions"),
        json!([{"tool": "mcp_wiki_find", "actor": "editor", "verdict": "allowed"}]),
    );
    let unknown = r#"{"jsonrpc": "2.0", "id": 90071992547409931, "method": "tools/call", "params": {"name": "other"}}"#;
    assert!(check(&server, unknown).text().starts_with(r#"{"jsonrpc":"2.0","id":90071992547409931,"error":{"#));

    let delete = call(2, "pages.delete", json!({"number": 7}));
    assert_refused(check(&server, &delete), "needs a person's approval");
    approve_pending(&server);
    assert_eq!([0; 2].map(|_| check(&server, &delete).status), [200, 403]);
}

#[test]
fn what_calls_no_tool_needs_only_access() {
    let server = with_wiki();
    let methods = ["initialize", "server/discover", "ping", "tools/list", "notifications/cancelled"];
    let mut requests = methods.map(|method| ("POST", json!({"id": 1, "method": method}).to_string())).to_vec();
    requests.extend([("POST", r#"{"id": 1, "result": {}}"#.into()), ("GET", String::new()), ("DELETE", String::new())]);
    let statuses = |path: &str| {
        let statuses = requests.iter().map(|(method, body)| server.send(method, path, &[ACTOR], body).status);
        statuses.collect::<std::collections::BTreeSet<_>>()
    };
    for path in [PATH, &format!("{PATH}/a%2Fb/?session=1"), "/v1/integrations/ext-authz/inside/wiki"] {
        assert_eq!(statuses(path), [200].into(), "{path}");
    }
    assert_eq!(statuses("/v1/integrations/ext-authz/unknown/wiki/"), [403].into());
    server.patch("/v1/users/editor", json!({"active": false})).ok();
    assert_eq!(statuses(PATH), [403].into());
    assert_eq!(server.all("/v1/decisions"), json!([]));
}

#[test]
fn what_the_server_could_read_in_another_way_is_refused() {
    let server = with_wiki();
    let with_params =
        |params: &str| format!(r#"{{"id": 1, "method": "tools/call", "params": {{"name": "find", {params}}}}}"#);
    for (body, cause) in [
        (r#"{"id": 1, "method": "resources/read"}"#.into(), "`resources/read` is not allowed"),
        (r#"{"id": 1, "method": "ping", "method": "tools/call"}"#.into(), "duplicate field"),
        (r#"{"id": 1, "method": "ping", "Method": "tools/call"}"#.into(), "unknown field"),
        (r#"{"id": 1, "method": "ping"} {"id": 2, "method": "tools/call"}"#.into(), "trailing"),
        (r#"[["2.0", 1, "ping"]]"#.into(), "not JSON-RPC"),
        (r#"{"method": "tools/call", "params": {"name": "other"}}"#.into(), "mcp_wiki_other"),
        (r#"{"id": 1}"#.into(), "neither a method"),
        (with_params(r#""NAME": "pages.delete""#), "repeated"),
        (with_params(r#""argumentſ": {"all": true}"#), "misspelled"),
        (with_params(r#""arguments": {"n": 1, "n": 2}"#), "repeat a key"),
        (String::new(), "must forward its body"),
        ("[]".into(), "no message"),
    ] {
        assert_refused(check(&server, body), cause);
    }
    let find = call(1, "find", json!({})).to_string();
    for (header, cause) in [
        (("x-envoy-auth-partial-body", "true"), "has cut"),
        (("Content-Type", "application/json; charset=utf-7"), "UTF-8"),
        (("X-Llmgov-Actor", "root"), "one valid name"),
    ] {
        assert_refused(server.send("POST", PATH, &[ACTOR, header], &find), cause);
    }
    assert_refused(server.send("PUT", PATH, &[ACTOR], call(1, "other", json!({})).to_string()), "mcp_wiki_other");
}

#[test]
fn a_batch_passes_whole_or_uses_nothing_up() {
    let server = with_wiki();
    let delete = call(2, "pages.delete", json!({}));
    refusal(check(&server, &delete));
    approve_pending(&server);
    let notification = json!({"method": "notifications/progress"});
    let errors = refusal(check(&server, json!([delete, notification, call(3, "other", json!({}))])));
    assert_eq!(column(&errors, "id"), json!([2, 3]));
    assert_eq!(check(&server, json!([call(1, "find", json!({})), delete])).status, 200);
}

#[test]
fn history_is_the_worst_case_unless_a_run_is_named() {
    let server = with_wiki();
    server.put("/v1/rules/once", json!({"effect": "block", "when": "calls('mcp_wiki_find') > 1"})).ok();
    let find = call(1, "find", json!({}));
    let in_run =
        |run, body: &Value| server.send("POST", PATH, &[ACTOR, ("X-Llmgov-Run", run)], body.to_string()).status;
    assert_eq!(check(&server, &find).status, 403);
    assert_eq!([0; 3].map(|_| in_run("a", &find)), [200, 200, 403]);
    // A batch that is refused leaves no history.
    assert_eq!([&json!([find, find]), &json!([find]), &find, &find].map(|it| in_run("b", it)), [403, 200, 200, 403]);
}

#[test]
fn conditions_read_the_context_that_the_gateway_vouches_for() {
    let server = with_wiki();
    let when = "context.team != 'Büro'";
    server.put("/v1/rules/own-team", json!({"tools": ["mcp_wiki_find"], "effect": "block", "when": when})).ok();
    let with_context = |values: &[&str], tool| {
        let headers: Vec<_> = values.iter().map(|&value| ("X-Llmgov-Context", value)).chain([ACTOR]).collect();
        server.send("POST", PATH, &headers, call(1, tool, json!({})).to_string())
    };
    let (own, other) = (r#"{"team": "B\u00fcro"}"#, r#"{"team": "sales"}"#);
    assert_eq!(with_context(&[own], "find").status, 200);
    assert_refused(with_context(&[other], "find"), "own-team");
    assert_refused(with_context(&[], "find"), "the question has no `context`");
    for unreadable in [&["sales"][..], &[r#"{"team": 1, "team": 2}"#], &[own, other]] {
        assert_refused(with_context(unreadable, "find"), "`X-Llmgov-Context` must be one JSON object");
    }

    // An approval is bound to the context in which it was asked.
    refusal(with_context(&[own], "pages.delete"));
    approve_pending(&server);
    assert_eq!([other, own].map(|context| with_context(&[context], "pages.delete").status), [403, 200]);
}

#[test]
fn a_refusal_quotes_little_of_its_request_and_a_null_result_passes() {
    let server = with_wiki();
    let bad = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": "x".repeat(100_000)});
    assert!(refusal(check(&server, bad)).to_string().len() < 3_000);
    assert_eq!(check(&server, json!({"jsonrpc": "2.0", "id": 1, "result": null})).status, 200);
}
