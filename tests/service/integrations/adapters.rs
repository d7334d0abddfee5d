//! The adapters, with payloads in the shapes that the real clients send. `tests/clients` runs those clients.

use crate::support::*;

const CONTENT: &str = "words of a private prompt";
const FULL: &str = "privacy.level = full";
const GUARDRAIL: &str = "/v1/integrations/litellm/beta/litellm_basic_guardrail_api";

#[track_caller]
fn assert_kept_no_content(server: &Server) {
    assert_eq!(server.database.tables_with(CONTENT), Vec::<String>::new());
    assert!(!server.log().contains(CONTENT));
}

fn functions(names: &[&str]) -> Value {
    names.iter().map(|name| json!({"type": "function", "function": {"name": name, "description": CONTENT}})).collect()
}

fn request(model: &str, tools: &[&str]) -> Value {
    json!({
        "input_type": "request", "model": model, "litellm_call_id": "call-1", "texts": [CONTENT], "images": null,
        "tools": (!tools.is_empty()).then(|| functions(tools)), "tool_calls": null,
        "request_data": {"user_api_key_user_id": "editor", "user_api_key_end_user_id": "root"},
    })
}

/// Returns the guardrail's request about a response, which names the upstream model and not the model group.
fn response(tools: &[&str]) -> Value {
    let call = |name| json!({"id": "c", "type": "function", "function": {"name": name, "arguments": CONTENT}});
    let calls = Vec::from_iter(tools.iter().map(call));
    with(request("gpt-mini-0718", &[]), json!({"input_type": "response", "tool_calls": calls}))
}

#[track_caller]
fn assert_allows(client: &Client, body: Value) {
    assert_has(&client.post(GUARDRAIL, body).ok(), json!({"action": "NONE"}));
}

#[track_caller]
fn assert_blocks(client: &Client, body: Value, saying: &str) {
    let answer = client.post(GUARDRAIL, body).ok();
    let reason = answer["blocked_reason"].as_str().unwrap_or_default();
    assert!(answer["action"] == "BLOCKED" && reason.contains(saying) && !reason.contains(CONTENT), "{answer}");
}

#[test]
fn the_guardrail_takes_refused_tools_out_of_a_request() {
    let server = Server::with_catalogue(FULL);
    let token = server.post("/v1/tokens", json!({"name": "proxy", "scopes": ["runtime"]})).ok();
    let (key, body) = ([("x-api-key", token["token"].as_str().unwrap())], request("outside", &["logs", "search"]));
    let answer = server.with_token(None).send("POST", GUARDRAIL, &key, body.to_string()).ok();
    assert_has(&answer, json!({"action": "GUARDRAIL_INTERVENED", "tools": functions(&["search"])}));
    let denial = json!({"decision": "tool_denied", "tool": "logs", "actor": "editor", "correlationId": "call-1"});
    assert_has(&server.all("/v1/governance/events"), json!([denial]));

    assert_allows(&server, request("inside", &["logs", "search"]));
    assert_allows(&server, request("outside", &[]));
    assert_blocks(&server, request("outside", &["logs"]), "`logs` (trustZone)");
    assert_blocks(&server, request("nowhere", &[]), "no configuration `nowhere`");
    for (tool, saying) in [(json!({"type": "web_search"}), "notRegistered"), (json!({"text": CONTENT}), "/tools/0")] {
        assert_blocks(&server, with(request("outside", &[]), json!({"tools": [tool]})), saying);
    }
    assert_kept_no_content(&server);
}

#[test]
fn the_guardrail_judges_tool_calls_by_their_requests_configuration_on_any_replica() {
    let server = Server::with_catalogue(FULL);
    let replica = Server::on(&server.database, FULL);
    assert_allows(&replica, response(&[]));
    assert_blocks(&replica, response(&["search"]), "did not show the request");
    assert_allows(&server, request("inside", &[]));
    assert_allows(&replica, response(&["search", "logs"]));
    assert_blocks(&replica, response(&["search", "publish"]), "approval");
    let of_another_user = with(response(&["logs"]), json!({"request_data": {"user_api_key_user_id": "root"}}));
    assert_blocks(&replica, of_another_user, "did not show the request");

    // A call id that was used twice is judged under both configurations.
    assert_allows(&server, request("outside", &[]));
    assert_blocks(&replica, with(response(&["logs"]), json!({"model": "inside"})), "externalGlobal");
    replica.configure("tools.dataClassEnforcement = observe");
    assert_allows(&replica, response(&["logs"]));
    assert_has(&server.all("/v1/governance/events")[0], json!({"tool": "logs", "observedOnly": true}));
    assert_kept_no_content(&server);
}

#[test]
fn the_guardrails_actor_is_the_keys_user() {
    let server = Server::with_catalogue("");
    server.patch("/v1/configurations/inside", json!({"allowedUserGroups": ["editors"]})).ok();
    let by = |user, model| with(request(model, &[]), json!({"request_data": {"user_api_key_user_id": user}}));
    assert_allows(&server, by("editor", "inside"));
    assert_allows(&server, by("stranger", "outside"));
    assert_blocks(&server, by("stranger", "inside"), "");
    assert_has(&server.all("/v1/governance/events"), json!([{"actor": "stranger", "reason": "notInGroup"}]));
    server.patch("/v1/users/editor", json!({"active": false})).ok();
    assert_blocks(&server, by("editor", "outside"), "editor");
}

#[test]
fn the_guardrail_uses_an_approval_only_if_the_whole_response_passes() {
    let server = Server::with_catalogue("");
    let calling = |tools: &[&str]| {
        let calls = Vec::from_iter(tools.iter().map(|name| json!({"function": {"name": name, "arguments": "{}"}})));
        with(response(&[]), json!({"tool_calls": calls}))
    };
    assert_allows(&server, request("outside", &[]));
    assert_blocks(&server, calling(&["publish"]), "approval");
    crate::integrations::authzen::approve(&server, &server.all("/v1/approvals")[0]["id"]);
    assert_blocks(&server, calling(&["publish", "logs"]), "`logs`");
    assert_allows(&server, calling(&["publish", "search"]));
    assert_blocks(&server, calling(&["publish"]), "approval");
}
