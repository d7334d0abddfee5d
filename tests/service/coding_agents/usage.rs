//! The log events in which coding agents report their usage.

use opentelemetry_proto::tonic::collector::logs::v1::{ExportLogsServiceRequest, ExportLogsServiceResponse};
use prost::Message;

use super::with_starter;
use crate::{
    support::*,
    telemetry::reported::payloads::{CONTENT, attributes},
};

fn export(time_field: &str, records: &[Value]) -> Value {
    let time = chrono::Utc::now().timestamp_nanos_opt().unwrap().to_string();
    let record = |fields: &Value| json!({time_field: time, "body": {"stringValue": CONTENT}, "attributes": attributes(fields.clone())});
    json!({"resourceLogs": [{"scopeLogs": [{"logRecords": Vec::from_iter(records.iter().map(record))}]}]})
}

fn events() -> [Value; 5] {
    [
        json!({"event.name": "api_request", "user.id": "5cbb0362", "session.id": "s-1", "model": "claude-new", "duration_ms": 22,
            "input_tokens": 100, "cache_read_tokens": 900, "output_tokens": 20, "cost_usd": "0.25"}),
        json!({"event.name": "codex.sse_event", "conversation.id": "s-2", "model": "gpt-5",
            "input_token_count": "1000000", "output_token_count": "100000", "tool_token_count": "1100000"}),
        json!({"event.name": "gemini_cli.api_response", "session.id": "s-3", "model": "gemini-2.5-pro", "response_text": CONTENT,
            "input_token_count": 0, "output_token_count": 60_000, "thoughts_token_count": 40_000, "total_token_count": 100_000}),
        json!({"event.name": "codex.sse_event", "event.kind": "response.created", "model": "gpt-5"}),
        json!({"event.name": "user_prompt", "prompt": CONTENT, "input_tokens": 5}),
    ]
}

#[track_caller]
fn assert_stored(server: &Server) {
    let of = |session| {
        server.all(&format!("/v1/telemetry/calls?correlationId={session}&actor=dev&configuration=coding-agent"))
    };
    assert_has(&of("s-1"), json!([{"provider": "anthropic", "inputTokens": 1000, "latencyMs": 22, "cost": 0.25}]));
    assert_has(&of("s-2"), json!([{"provider": "openai", "outputTokens": 100_000, "cost": 2.25}]));
    assert_has(&of("s-3"), json!([{"outputTokens": 100_000, "reasoningTokens": 40_000, "cost": 1}]));
    let all = server.all("/v1/telemetry/calls");
    assert!(all.as_array().unwrap().len() == 3 && !all.to_string().contains(CONTENT));
}

#[test]
fn usage_is_stored_once_for_the_tokens_actor_and_stops_them_at_their_budget() {
    let (server, token) = with_starter();
    let (developer, body) = (server.with_token(Some(&token)), export("timeUnixNano", &events()));
    for _ in 0..2 {
        assert_eq!(developer.post("/v1/logs", &body).ok(), json!({}));
    }
    assert_stored(&server);
    for (limit, verdict) in [(3.5, "allowed"), (3.4, "blocked")] {
        server.patch("/v1/groups/everyone", json!({"memberBudget": {"costPerDay": limit}})).ok();
        let question = json!({"configuration": "coding-agent", "tool": "web_search"});
        eventually(verdict, || developer.post("/v1/decisions/tool-call", &question).ok()["verdict"] == verdict);
    }
}

#[test]
fn protobuf_gives_the_same_and_a_bad_record_is_rejected_alone() {
    let (server, token) = with_starter();
    let (developer, bad) = (server.with_token(Some(&token)), json!({"event.name": "api_request", "input_tokens": -1}));
    let body = export("observedTimeUnixNano", &[&events()[..], std::slice::from_ref(&bad)].concat());
    let request: ExportLogsServiceRequest = serde_json::from_value(body).unwrap();
    let reply =
        developer.send("POST", "/v1/logs", &[("Content-Type", "application/x-protobuf")], request.encode_to_vec());
    assert_eq!(
        ExportLogsServiceResponse::decode(&reply.bytes[..]).unwrap().partial_success.unwrap().rejected_log_records,
        1
    );
    assert_stored(&server);
    assert_has(
        &developer.post("/v1/logs", export("timeUnixNano", &[bad])).ok(),
        json!({"partialSuccess": {"rejectedLogRecords": 1}}),
    );
}

#[test]
fn a_record_may_name_its_event_in_a_field_and_not_in_an_attribute() {
    for is_protobuf in [false, true] {
        let (server, token) = with_starter();
        let (developer, mut events) = (server.with_token(Some(&token)), events());
        let names = events.each_mut().map(|event| event.as_object_mut().unwrap().remove("event.name").unwrap());
        let mut body = export("timeUnixNano", &events);
        for (at, name) in names.into_iter().enumerate() {
            body["resourceLogs"][0]["scopeLogs"][0]["logRecords"][at]["eventName"] = name;
        }
        let reply = if is_protobuf {
            let request: ExportLogsServiceRequest = serde_json::from_value(body).unwrap();
            developer.send("POST", "/v1/logs", &[("Content-Type", "application/x-protobuf")], request.encode_to_vec())
        } else {
            developer.post("/v1/logs", body)
        };
        assert_eq!(reply.status, 200);
        assert_stored(&server);
    }
}
