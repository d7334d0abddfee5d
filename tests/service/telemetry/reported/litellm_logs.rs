//! Turning LiteLLM's log entries into calls.

use super::payloads::*;
use crate::support::*;

fn failure(number: i64, class: &str, guardrail_runs: &[&str]) -> Value {
    let run = |status| json!({"guardrail_name": "llmgov", "guardrail_status": status, "guardrail_response": CONTENT});
    entry(
        number,
        json!({
            "status": "failure", "prompt_tokens": 0, "completion_tokens": 0, "response_cost": 0.0, "error_str": CONTENT,
            "error_information": {"error_class": class, "traceback": CONTENT},
            "guardrail_information": Vec::from_iter(guardrail_runs.iter().map(run)),
        }),
    )
}

#[test]
fn litellm_logs_become_calls_once_in_every_framing() {
    let server = Server::with_catalogue(FULL);
    let entries = [
        entry(1, json!({})),
        entry(2, json!({"response_cost": 0.0, "call_type": "anthropic_messages"})),
        failure(3, "RateLimitError", &["success"]),
        with(failure(4, "BadRequestError", &[]), json!({"custom_llm_provider": null, "model": "", "model_group": ""})),
        entry(5, json!({"startTime": days_ago(1), "endTime": null, "cache_hit": true, "response_cost": 0})),
    ];
    assert_has(&server.post(LOGS, json!(entries)).ok(), json!({"accepted": 5, "skipped": 0, "rejected": []}));
    assert_has(&server.post(LOGS, &entries[0]).ok(), json!({"accepted": 0, "duplicates": 1}));
    assert_has(&server.post(LOGS, entries.map(|it| it.to_string()).join("\n")).ok(), json!({"duplicates": 5}));
    assert_has(
        &calls(&server),
        json!([
            {"provider": "cloud", "model": "gpt-mini", "configuration": "outside", "actor": "editor", "cost": 0.5},
            {"operation": "chat", "cost": 0.00027, "latencyMs": 500, "success": true, "errorClass": null},
            {"success": false, "errorClass": "RateLimitError"},
            {"success": false, "provider": "unknown", "model": "unknown", "configuration": null},
            {"cacheHit": true, "cost": 0},
        ]),
    );
    assert_kept_no_content(&server);
}

#[test]
fn litellms_own_refusals_are_not_the_providers_failures() {
    let server = Server::with_catalogue("");
    let withheld = |number| failure(number, "GuardrailRaisedException", &["success", "guardrail_intervened"]);
    let streamed = |entry: Value| with(entry.clone(), json!({"completionStartTime": entry["startTime"]}));
    let entries = json!([
        failure(1, "GuardrailRaisedException", &["guardrail_intervened"]),
        failure(2, "ProxyRateLimitError", &["success"]),
        failure(3, "HTTPException", &[]),
        streamed(withheld(4)),
        withheld(5),
        with(streamed(withheld(6)), json!({"prompt_tokens": 10, "completion_tokens": 2, "response_cost": 0.25})),
        entry(7, json!({"prompt_tokens": -1})),
    ]);
    assert_has(&server.post(LOGS, entries).ok(), json!({"accepted": 2, "skipped": 4, "rejected": [{"index": 6}]}));
    assert_has(
        &calls(&server),
        json!([
            {"success": true, "errorClass": null, "inputTokens": null, "cost": null},
            {"success": true, "inputTokens": 10, "cost": 0.25},
        ]),
    );
}

#[test]
fn no_entry_makes_litellm_drop_its_batch() {
    let server = Server::with_catalogue(FULL);
    let odd = entry(1, json!({"trace_id": "\"NaN\\", "model_parameters": "FLOATS"}));
    let batch = json!([odd, entry(2, json!({"startTime": CONTENT})), entry(3, json!({"cache_hit": CONTENT})), CONTENT]);
    let reply = server.post(LOGS, batch.to_string().replace("\"FLOATS\"", "[NaN, -Infinity, Infinity, -1]"));
    assert_eq!(column(&reply.ok()["rejected"], "pointer"), json!(["/startTime", "/cache_hit", ""]));
    assert!(!reply.text().contains(CONTENT));
    assert_has(&calls(&server), json!([{"correlationId": "\"NaN\\"}]));
    assert_has(&server.post(LOGS, "[{}]").ok(), json!({"accepted": 0, "rejected": [{"pointer": "/startTime"}]}));
    assert_kept_no_content(&server);
}

#[test]
fn a_lookup_of_a_stored_object_is_not_a_call() {
    let server = Server::with_catalogue("");
    let lookups = ["aget_responses", "adelete_responses", "alist_input_items", "afile_content", "retrieve_batch"];
    let entries = lookups.into_iter().chain(["agenerate_content"]).map(|it| entry(1, json!({"call_type": it})));
    assert_has(&server.post(LOGS, Value::from_iter(entries)).ok(), json!({"accepted": 1, "skipped": 5}));
    assert_has(&calls(&server), json!([{"operation": "chat"}]));
}

#[test]
fn cache_and_reasoning_tokens_come_from_the_usage() {
    let server = Server::with_catalogue("");
    let using = |number, usage| entry(number, json!({"metadata": {"usage_object": usage}}));
    let entries = json!([
        using(
            1,
            json!({"prompt_tokens_details": {"cached_tokens": 7}, "completion_tokens_details": {"reasoning_tokens": 3}})
        ),
        using(
            2,
            json!({"cache_read_input_tokens": 5, "cache_creation_input_tokens": 6, "prompt_tokens_details": null})
        ),
        using(3, json!({"prompt_tokens_details": "odd"})),
    ]);
    server.post(LOGS, entries).ok();
    assert_has(
        &calls(&server),
        json!([
            {"inputTokens": 1000, "cacheReadTokens": 7, "cacheWriteTokens": null, "reasoningTokens": 3},
            {"inputTokens": 1000, "cacheReadTokens": 5, "cacheWriteTokens": 6},
            {"inputTokens": 1000, "cacheReadTokens": null},
        ]),
    );
}
