//! Spans and log entries in the shapes that the real clients send.

use chrono::Utc;

use crate::support::*;

pub const CONTENT: &str = "words of a private prompt";
pub const FULL: &str = "privacy.level = full";
pub const TRACES: &str = "/v1/traces";
pub const LOGS: &str = "/v1/integrations/litellm/logs";

pub fn calls(server: &Server) -> Value {
    server.all("/v1/telemetry/calls")
}

#[track_caller]
pub fn assert_kept_no_content(server: &Server) {
    assert_eq!(server.database.tables_with(CONTENT), Vec::<String>::new());
    assert!(!server.log().contains(CONTENT));
}

pub fn attributes(values: Value) -> Value {
    let attribute = |(key, value): (&String, &Value)| match value {
        Value::String(_) => json!({"key": key, "value": {"stringValue": value}}),
        Value::Number(number) => json!({"key": key, "value": {"intValue": number.to_string()}}),
        _ => json!({"key": key, "value": value}),
    };
    values.as_object().unwrap().iter().map(attribute).collect()
}

/// Returns a span of 250 ms. One with a higher `number` is older, so lists are in that order.
pub fn span(number: i64, values: Value) -> Value {
    let start = (Utc::now().timestamp() - 10 * number) * 1_000_000_000;
    json!({
        "traceId": "ab".repeat(16), "spanId": format!("{number:016x}"), "name": CONTENT, "kind": 3,
        "startTimeUnixNano": start.to_string(), "endTimeUnixNano": (start + 250_000_000).to_string(),
        "attributes": attributes(values),
    })
}

pub fn chat_span(number: i64, values: Value) -> Value {
    let usual = json!({
        "gen_ai.operation.name": "chat", "gen_ai.provider.name": "cloud", "gen_ai.request.model": "gpt-mini",
        "gen_ai.usage.input_tokens": 1000, "gen_ai.usage.output_tokens": 200, "gen_ai.input.messages": CONTENT,
    });
    span(number, with(usual, values))
}

pub fn export(spans: Value) -> Value {
    export_of(&[("test", spans)])
}

/// Returns an export with these spans for each instrumentation scope.
pub fn export_of(scopes: &[(&str, Value)]) -> Value {
    let scopes = Vec::from_iter(scopes.iter().map(|(name, spans)| json!({"scope": {"name": name}, "spans": spans})));
    let resource = json!({"attributes": attributes(json!({"llmgov.configuration": "outside"}))});
    json!({"resourceSpans": [{"resource": resource, "scopeSpans": scopes}]})
}

/// Returns a log entry of 500 ms. One with a higher `number` is older.
pub fn entry(number: i64, changes: Value) -> Value {
    let start = (Utc::now().timestamp() - 10 * number) as f64;
    let usual = json!({
        "id": "None", "trace_id": "t-1", "call_type": "acompletion", "status": "success", "cache_hit": null,
        "model": "cloud/gpt-mini", "model_group": "outside", "custom_llm_provider": "cloud", "end_user": "root",
        "prompt_tokens": 1000, "completion_tokens": 200, "response_cost": 0.5,
        "startTime": start, "endTime": start + 0.5, "completionStartTime": start + 0.5,
        "metadata": {"user_api_key_user_id": "editor", "requester_metadata": {"note": CONTENT}},
        "messages": [{"role": "user", "content": CONTENT}], "response": {"text": CONTENT},
        "error_information": {"error_class": ""}, "guardrail_information": null,
    });
    with(usual, changes)
}

pub fn skipped_spans(server: &Server, reason: &str) -> u64 {
    let (metrics, name) =
        (server.get("/metrics").text(), format!("llmgov_spans_skipped_total{{reason=\"{reason}\"}} "));
    metrics.lines().find_map(|line| line.strip_prefix(&name)).map_or(0, |count| count.parse().unwrap())
}
