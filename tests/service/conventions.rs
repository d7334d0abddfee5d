use std::io::Write;

use chrono::{TimeDelta, Utc};
use flate2::{Compression, write::GzEncoder};

use crate::support::*;

const CALLS: &str = "/v1/telemetry/calls";

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn every_error_is_a_problem() {
    let server = Server::with_catalogue("");
    let simulate = |body: &str| server.post("/v1/simulations/tool-call", body);
    assert_eq!(server.get("/v2/nothing").problem(404)["code"], "unknownRoute");
    let wrong_method = server.post("/v1/users/root", "");
    assert_eq!(
        (&wrong_method.problem(405)["code"], wrong_method.header("allow")),
        (&json!("methodNotAllowed"), "GET, PUT, DELETE, PATCH")
    );
    for unparsable in ["", "{", "{} x", "configuration=inside"] {
        assert_eq!(simulate(unparsable).problem(400)["code"], "unparsable");
    }
    assert_eq!(simulate(r#"{"configuration": 1, "tol": "x"}"#).faults(), json!(["/configuration", "/tol", "/tool"]));
    assert_eq!(simulate(r#"["inside", "search"]"#).faults(), json!([""]));
    simulate(r#"{"configuration": "inside", "tool": "search", "task": "none"}"#).problem(404);
    for (query, pointer) in [
        ("limit=0", "/limit"),
        ("limit=1001", "/limit"),
        ("cursor=x", "/cursor"),
        ("since=soon", "/since"),
        ("acter=u", "/acter"),
        ("actor=%00", "/actor"),
        ("since=1d&until=2d", "/since"),
    ] {
        assert_eq!(server.get(&format!("{CALLS}?{query}")).faults(), json!([pointer]));
    }
    assert_eq!(server.get("/v1/jobs?all=true").faults(), json!(["/all"]));
    server.get("/v1/users/%00").problem(404);
}

#[test]
fn a_body_reads_the_same_however_it_was_saved_or_sent() {
    let server = Server::start("");
    let text = format!("{:#}", json!({"users": [{"id": "zoë"}]})).replace('\n', "\r\n");
    let marked = format!("\u{feff}{text}");
    let forms = [
        (("Content-Type", "application/x-www-form-urlencoded"), marked.clone().into_bytes()),
        (("Content-Type", "text/plain"), marked.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        (("Content-Encoding", "gzip"), gzip(text.as_bytes())),
    ];
    for (header, body) in forms {
        assert_eq!(server.send("PUT", "/v1/catalogue?dryRun=true", &[header], body).ok()["changes"][0]["id"], "zoë");
    }
    let problem = server.send("PUT", "/v1/catalogue", &[], b"{\"users\": [{\"id\": \"zo\xeb\"}]}").problem(400);
    assert!(problem["detail"].as_str().unwrap().contains("UTF-8"));
    server.send("PUT", "/v1/catalogue", &[("Content-Encoding", "gzip")], "{}").problem(400);
    server.send("PUT", "/v1/catalogue", &[("Content-Encoding", "br")], "{}").problem(415);
}

#[test]
fn a_bad_record_is_rejected_alone() {
    let server = Server::start("");
    let good = call(json!({})).to_string();
    let bad = [
        (good.replace("llama", r"a\u0000b"), "/model"),
        (good.replace("llama", r"\ud800"), "/model"),
        (good.replace("100", "1e999"), "/latencyMs"),
        (good.replace("100", "2147483648"), "/latencyMs"),
        (call(json!({"cost": 1e300})).to_string(), "/cost"),
        (call(json!({"id": "no-time"})).to_string(), "/occurredAt"),
        (call(json!({"occurredAt": days_ago(1_001)})).to_string(), "/occurredAt"),
        (call(json!({"occurredAt": ago(TimeDelta::hours(-2))})).to_string(), "/occurredAt"),
        (call(json!({"errorClass": "free text"})).to_string(), "/errorClass"),
        ("7".to_owned(), ""),
    ];
    for (record, pointer) in &bad {
        for batch in [format!("[{good},{record},{good}]"), format!("{good}\r\n{record}\r\n\r\n{good}\r\n")] {
            assert_has(
                &server.post(CALLS, batch).ok(),
                json!({"accepted": 2, "duplicates": 0, "rejected": [{"index": 1, "pointer": pointer}]}),
            );
        }
        assert_eq!(server.post(CALLS, format!("[{record}]")).faults(), json!([format!("/0{pointer}")]));
    }
    assert_has(
        &server.post(CALLS, format!("{good}\n{{\"cut\": \"of\n{good}")).ok(),
        json!({"accepted": 2, "rejected": [{"index": 1}]}),
    );
    assert_eq!(server.database.count("calls"), 4 * bad.len() as i64 + 2);
    assert_has(&server.post(CALLS, "[]").ok(), json!({"accepted": 0}));
    server.post(CALLS, format!("[{}]", vec![good; 10_001].join(","))).problem(413);
}

#[test]
fn rows_with_one_timestamp_are_each_paged_once_during_inserts() {
    let server = Server::start("");
    let at = ago(TimeDelta::minutes(1));
    let rows = |prefix: &str, count| {
        (0..count).map(|index| call(json!({"id": format!("{prefix}{index}"), "occurredAt": at}))).collect::<Value>()
    };
    server.post(CALLS, rows("row-", 150)).ok();
    let (mut seen, mut cursor) = (Vec::new(), Some(String::new()));
    while let Some(parameter) = cursor {
        let page = server.get(&format!("{CALLS}?limit=7{parameter}")).ok();
        seen.extend(page["items"].as_array().unwrap().iter().map(|row| row["id"].as_str().unwrap().to_owned()));
        server
            .post(CALLS, json!([call(json!({})), rows(&format!("{}{}", ["a", "z"][seen.len() % 2], seen.len()), 1)[0]]))
            .ok();
        cursor = page["nextCursor"].as_str().map(|next| format!("&cursor={next}"));
    }
    assert!(itertools::Itertools::all_unique(&mut seen.iter()));
    assert_eq!(seen.iter().filter(|id| id.starts_with("row-")).count(), 150);
}

#[test]
fn a_period_can_be_written_in_many_ways() {
    let server = Server::start("");
    let noon = (Utc::now() - TimeDelta::days(3)).date_naive().and_hms_opt(12, 0, 0).unwrap().and_utc();
    server.post(CALLS, call(json!({"occurredAt": noon}))).ok();
    let (day, seconds) = (noon.date_naive(), noon.timestamp());
    for (period, count) in [
        (format!("since={day}T13:00:00+01:00"), 1),
        (format!("since={day}T13:00:01%2B01:00"), 0),
        (format!("until={day}T12:00:00Z"), 0),
        (format!("since={day}&until={}", seconds + 1), 1),
        ("since=5d&until=24h".to_owned(), 1),
        ("since=90m".to_owned(), 0),
        ("since=0001-01-01&until=9999-12-31".to_owned(), 1),
    ] {
        assert_eq!(server.all(&format!("{CALLS}?{period}")).as_array().unwrap().len(), count, "{period}");
        assert_eq!(
            server.get(&format!("/v1/telemetry/summary?{period}")).ok()["items"].as_array().unwrap().len(),
            count,
            "{period}"
        );
    }
}

#[test]
fn csv_is_whole_and_keeps_text_as_text() {
    let server = Server::start("");
    let odd = call(
        json!({"model": "=cmd|' /C calc'!A0", "actor": "a,\"b\";+1", "routing": {"policyMode": "economy", "candidates": 3, "signalsUsed": ["cost", "health"]}}),
    );
    server
        .post(
            CALLS,
            (0..2_500)
                .map(|index| call(json!({"occurredAt": days_ago(index % 3 + 1)})))
                .chain([odd])
                .collect::<Value>(),
        )
        .ok();
    let csv = |path| {
        let reply = server.send("GET", path, &[("Accept", "text/csv")], "");
        assert_eq!(reply.header("content-type"), "text/csv; charset=utf-8");
        csv::Reader::from_reader(&reply.bytes[..])
            .deserialize()
            .map(Result::unwrap)
            .collect::<Vec<std::collections::BTreeMap<String, String>>>()
    };
    let rows = csv(CALLS);
    assert_eq!(rows.len(), 2_501);
    assert_has(
        &json!(rows[0]),
        json!({"model": "'=cmd|' /C calc'!A0", "actor": "a,\"b\";'+1", "routing.signalsUsed": "health cost", "complexity.score": ""}),
    );
    assert_has(
        &json!(csv("/v1/telemetry/summary?groupBy=model")),
        json!([{"key": "'=cmd|' /C calc'!A0"}, {"calls": "2500", "latencyMs.mean": "100.0"}]),
    );
    for path in [
        "/v1/governance/events",
        "/v1/governance/denials",
        "/v1/governance/blocks",
        "/v1/governance/enforcement-impact",
    ] {
        assert!(csv(path).is_empty());
    }
}
