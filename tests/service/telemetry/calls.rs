//! Reporting calls, and the summaries that are computed from them.

use std::collections::BTreeMap;

use chrono::{DateTime, SecondsFormat, SubsecRound, TimeDelta, Utc};

use crate::support::{worlds::Dice, *};

const CALLS: &str = "/v1/telemetry/calls";
const EVENTS: &str = "/v1/governance/events";

#[test]
fn a_resend_adds_no_row_but_a_reused_id_does() {
    let server = Server::start("");
    let (first, later) = (
        call(json!({"id": "same", "occurredAt": days_ago(1)})),
        call(json!({"id": "same", "occurredAt": days_ago(0)})),
    );
    assert_has(&server.post(CALLS, json!([first, first, later])).ok(), json!({"accepted": 2, "duplicates": 1}));
    assert_has(&server.post(CALLS, &first).ok(), json!({"accepted": 0, "duplicates": 1}));

    let batch: Value =
        (0..50).map(|index| call(json!({"id": format!("{index}"), "occurredAt": first["occurredAt"]}))).collect();
    let accepted: i64 = std::thread::scope(|threads| {
        let senders = [(); 8].map(|()| threads.spawn(|| server.post(CALLS, &batch).ok()["accepted"].as_i64().unwrap()));
        senders.into_iter().map(|sender| sender.join().unwrap()).sum()
    });
    assert_eq!((accepted, server.database.count("calls")), (50, 52));
}

#[test]
fn a_missing_cost_comes_from_the_serving_model() {
    let server = Server::with_catalogue("");
    let tokens = json!({"inputTokens": 1000, "outputTokens": 1});
    for (changes, cost) in [
        (json!({"provider": "cloud", "model": "gpt-mini"}), json!(0.0001506)),
        (json!({"servedProvider": "eu", "servedModel": "mistral-large", "fallbackAttempts": 1}), json!(0.002006)),
        (json!({"provider": "cloud", "model": "gpt-mini", "cost": 0}), json!(0.0)),
        (json!({"provider": "cloud", "model": "gpt-mini", "inputTokens": null, "outputTokens": null}), Value::Null),
        (json!({}), Value::Null),
    ] {
        server.post(CALLS, call(with(tokens.clone(), changes))).ok();
        assert_eq!(server.get(CALLS).ok()["items"][0]["cost"], cost);
    }
    assert_has(
        &server.get("/v1/telemetry/summary?groupBy=shape").ok()["items"],
        json!([{"key": null, "cost": 0.0021566, "unpricedCalls": 2}]),
    );
}

#[test]
fn routed_calls_are_the_last_weeks_twenty_at_a_time() {
    let server = Server::start("");
    let routed =
        |days| call(json!({"occurredAt": days_ago(days), "routing": {"policyMode": "balanced", "candidates": 2}}));
    server
        .post(CALLS, (0..21).map(|index| routed(index % 7)).chain([routed(8), call(json!({}))]).collect::<Value>())
        .ok();
    let page = server.get("/v1/routing/calls").ok();
    assert_eq!((page["items"].as_array().unwrap().len(), &page["telemetryEnabled"]), (20, &json!(true)));
    assert_eq!(server.all("/v1/routing/calls").as_array().unwrap().len(), 21);

    server.configure("telemetry.enabled = off");
    assert_has(&server.post(CALLS, routed(0)).ok(), json!({"accepted": 0, "discarded": 1}));
    assert_eq!(
        (&server.get("/v1/routing/calls").ok()["telemetryEnabled"], server.database.count("calls")),
        (&json!(false), 23)
    );
}

#[test]
fn a_batch_may_span_more_days_than_one_statement() {
    let server = Server::start("");
    assert_has(
        &server
            .post(
                CALLS,
                (0..70)
                    .map(|days| call(json!({"occurredAt": days_ago(days * 14), "latencyMs": days})))
                    .collect::<Value>(),
            )
            .ok(),
        json!({"accepted": 70}),
    );
    assert_eq!(column(&server.all(CALLS), "latencyMs"), (0..70).collect::<Value>());
}

fn time_of(row: &Value) -> DateTime<Utc> {
    row["occurredAt"].as_str().unwrap().parse().unwrap()
}

/// Groups the rows by a key, and leaves out those that have none.
fn grouped<'a>(rows: &[&'a Value], key: impl Fn(&Value) -> Option<Value>) -> BTreeMap<String, Vec<&'a Value>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    rows.iter()
        .filter_map(|row| Some((key(row)?, *row)))
        .for_each(|(key, row)| groups.entry(key.to_string()).or_default().push(row));
    groups
}

fn check_summaries(server: &Server, period: &str, calls: &[&Value]) {
    for group_by in ["day", "hour", "provider", "model", "configuration", "shape"] {
        let groups = grouped(calls, |call| {
            Some(match group_by {
                "day" => json!(time_of(call).date_naive()),
                "hour" => json!(time_of(call).format("%FT%H:00:00Z").to_string()),
                "shape" => call["complexity"]["shape"].clone(),
                field => call[field].clone(),
            })
        });
        let report = server.get(&format!("/v1/telemetry/summary?groupBy={group_by}&{period}")).ok();
        assert_eq!(report["items"].as_array().unwrap().len(), groups.len(), "{group_by} {period}");
        for item in report["items"].as_array().unwrap() {
            let rows = &groups[&item["key"].to_string()];
            let numbers = |field: &str| Vec::from_iter(rows.iter().filter_map(|row| row[field].as_f64()));
            let (mut latencies, costs) = (numbers("latencyMs"), numbers("cost"));
            assert_has(
                item,
                json!({
                    "calls": rows.len(),
                    "failures": rows.iter().filter(|row| row["success"] == false).count(),
                    "inputTokens": numbers("inputTokens").iter().sum::<f64>(),
                    "cost": (!costs.is_empty()).then(|| costs.iter().sum::<f64>()),
                    "latencyMs": {"mean": latencies.iter().sum::<f64>() / rows.len() as f64},
                }),
            );
            latencies.sort_by(f64::total_cmp);
            for percent in [50, 95, 99] {
                let (exact, shown) =
                    (latencies[(rows.len() * percent).div_ceil(100) - 1], &item["latencyMs"][format!("p{percent}")]);
                assert!((shown.as_f64().unwrap() - exact).abs() <= 0.05 * exact, "p{percent} is {shown} for {exact}");
            }
        }
    }
}

fn check_governance(server: &Server, period: &str, events: &[&Value]) {
    let check = |path: &str, list: &str, fields: &[&str], counts: &dyn Fn(&Value) -> bool| {
        let key = |row: &Value| {
            fields
                .iter()
                .map(|&field| row.get(field).cloned().unwrap_or_else(|| json!(time_of(row).date_naive())))
                .collect::<Value>()
        };
        let groups = grouped(events, |event| counts(event).then(|| key(event)));
        let report = server.get(&format!("/v1/governance/{path}?{period}")).ok();
        assert_eq!(report[list].as_array().unwrap().len(), groups.len(), "{path} {period}");
        for item in report[list].as_array().unwrap() {
            let rows = &groups[&key(item).to_string()];
            let observed = rows.iter().filter(|row| row["observedOnly"] == true).count();
            assert_has(item, json!({"observed": observed, "enforced": rows.len() - observed}));
            if let Some(last_seen) = item.get("lastSeenAt") {
                assert_eq!(*last_seen, json!(rows.iter().map(|row| time_of(row)).max()), "{period}");
            }
        }
    };
    let over_ceiling =
        |decision: &'static str| move |event: &Value| event["decision"] == decision && event["reason"] == "trustZone";
    for (field, value) in
        [("decision", "call_blocked"), ("reason", "requiresAdmin"), ("zone", "local"), ("ceiling", "sourceCode")]
    {
        let matching = events.iter().filter(|event| event[field] == value && event["observedOnly"] == true);
        let listed = server.all(&format!("{EVENTS}?{period}&{field}={value}&observedOnly=true"));
        assert_eq!(listed, matching.copied().cloned().collect::<Value>(), "{field} {period}");
    }
    check("denials", "items", &["reason"], &|event| event["decision"] == "tool_denied");
    check("blocks", "items", &["day", "decision"], &|_| true);
    check("enforcement-impact", "items", &["configuration", "tool"], &over_ceiling("tool_denied"));
    check("enforcement-impact", "contexts", &["configuration", "source"], &over_ceiling("context_blocked"));
}

#[test]
fn every_report_equals_the_same_count_over_the_rows() {
    let (server, mut dice, now) = (Server::start(""), Dice::new(1), Utc::now().trunc_subsecs(0));
    // Some times fall on the very edge of an hour.
    let moment = |dice: &mut Dice| {
        let time = now.timestamp() - dice.below(4 * 86_400);
        DateTime::from_timestamp(if dice.chance(0.2) { time - time % 3_600 } else { time }, 0).unwrap()
    };
    let (mut calls, mut events) = (Vec::new(), Vec::new());
    for round in 0..4 {
        for index in 0..150 {
            let shared = json!({"id": format!("{round}-{index}"), "occurredAt": moment(&mut dice), "configuration": dice.maybe(&["a", "b"]), "actor": dice.maybe(&["u", "v"])});
            let longest = dice.pick(&[40, 3_000, 2_000_000_000]);
            calls.push(with(shared.clone(), call(json!({
                "provider": dice.pick(&["p", "q"]), "model": dice.pick(&["m", "n"]), "operation": dice.pick(&["chat", "embed"]), "success": dice.chance(0.8),
                "latencyMs": dice.below(longest), "inputTokens": dice.maybe(&[5, 700]), "cost": dice.maybe(&[0.1, 0.000_000_3]),
                "messages": dice.maybe(&[json!([{"role": "user"}]), json!([{"role": "tool"}])]),
            }))));
            events.push(with(shared, json!({
                "decision": dice.pick(&["tool_denied", "tool_denied", "context_blocked", "call_blocked"]), "observedOnly": dice.chance(0.4),
                "reason": dice.pick(&[Some("trustZone"), Some("trustZone"), Some("requiresAdmin"), None]), "zone": dice.maybe(&["local"]),
                "tool": dice.maybe(&["t"]), "source": dice.maybe(&["skill:s"]),
            })));
        }
        // Each round resends half of the one before.
        let resent = calls.len().saturating_sub(225);
        server.post(CALLS, json!(calls[resent..])).ok();
        server.post(EVENTS, json!(events[resent..])).ok();
        match round {
            2 => drop(server.post("/v1/jobs/privacy-purge/runs", json!({"days": 2})).ok()),
            3 => drop(server.delete("/v1/actors/u/data").ok()),
            _ => {}
        }

        let stored = [server.all(CALLS), server.all(EVENTS)];
        assert!(stored.iter().all(|rows| rows.as_array().unwrap().len() >= 150));
        for _ in 0..4 {
            let (a, b) = (moment(&mut dice), moment(&mut dice));
            let (since, until) =
                (a.min(b), if dice.chance(0.2) { a.min(b) + TimeDelta::minutes(40) } else { a.max(b) });
            let period =
                format!("since={}&until={}", since.to_rfc3339_opts(SecondsFormat::Secs, true), until.timestamp());
            let [calls, events] = stored.each_ref().map(|rows| {
                Vec::from_iter(rows.as_array().unwrap().iter().filter(|row| (since..until).contains(&time_of(row))))
            });
            check_summaries(&server, &period, &calls);
            check_governance(&server, &period, &events);
        }
    }
}
