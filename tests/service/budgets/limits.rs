//! What counts towards a budget limit, and on which day.

use chrono::{DateTime, TimeDelta, Utc};
use llmgov::policy::spending::Calendar;

use crate::support::*;

fn budget_gate(server: &Client, changes: Value) -> Value {
    let question = with(json!({"configuration": "inside", "operation": "chat", "actor": "editor"}), changes);
    server.post("/v1/simulations/send", question).ok()["gates"]["budget"].clone()
}

#[track_caller]
fn eventually_used(server: &Client, used: Value) {
    eventually(&format!("the usage was {used}"), || {
        has(&column(&budget_gate(server, json!({}))["limits"], "used"), &used)
    });
}

fn spend(changes: Value) -> Value {
    call(with(json!({"configuration": "inside", "actor": "editor"}), changes))
}

#[test]
fn a_day_runs_from_midnight_to_midnight_in_its_zone() {
    for (zone, now, start, end) in [
        ("Asia/Tokyo", "2027-03-10T15:00:00Z", "2027-03-10T15:00:00Z", "2027-03-11T15:00:00Z"),
        ("Asia/Kolkata", "2027-03-10T18:29:59Z", "2027-03-09T18:30:00Z", "2027-03-10T18:30:00Z"),
        ("Europe/Berlin", "2027-03-28T12:00:00Z", "2027-03-27T23:00:00Z", "2027-03-28T22:00:00Z"),
        ("Europe/Berlin", "2027-10-31T22:30:00Z", "2027-10-30T22:00:00Z", "2027-10-31T23:00:00Z"),
        ("America/Santiago", "2026-09-06T12:00:00Z", "2026-09-06T04:00:00Z", "2026-09-07T03:00:00Z"),
    ] {
        let [now, start, end] = [now, start, end].map(|time| time.parse::<DateTime<Utc>>().unwrap());
        let day = Calendar::at(now, zone.parse().unwrap()).day;
        assert_eq!((day.start, day.end), (start, end), "{zone}");
    }
}

#[test]
fn calls_count_for_the_day_that_they_have_in_the_zone() {
    for zone in ["Asia/Tokyo", "Asia/Kolkata"] {
        let server = Server::with_catalogue(&format!("budget.timeZone = {zone}"));
        let day = Calendar::at(Utc::now(), zone.parse().unwrap()).day;
        let at = |time, tokens| spend(json!({"occurredAt": time, "inputTokens": tokens, "outputTokens": 1}));
        server.post("/v1/telemetry/calls", json!([at(day.start - TimeDelta::seconds(1), 100), at(day.start, 20)])).ok();
        server.patch("/v1/users/editor", json!({"budget": {"tokensPerDay": 21}})).ok();
        eventually_used(&server, json!([21]));
        assert_has(
            &budget_gate(&server, json!({})),
            json!({"outcome": "refused", "limits": [{"resetsAt": day.end, "unpricedCalls": 1}]}),
        );
    }
}

#[test]
fn a_send_adds_a_request_and_its_planned_cost_on_every_replica() {
    let first = Server::with_catalogue("");
    let second = Server::on(&first.database, "");
    first.patch("/v1/users/editor", json!({"budget": {"costPerDay": 0.3}})).ok();
    first.patch("/v1/configurations/inside", json!({"budget": {"requestsPerMonth": 3}})).ok();
    let resent = spend(json!({"id": "a", "occurredAt": days_ago(0), "cost": 0.1}));
    for (server, record) in [(&first, &resent), (&second, &resent), (&second, &spend(json!({"cost": 0.1})))] {
        server.post("/v1/telemetry/calls", record).ok();
    }
    for server in [&first, &second] {
        eventually_used(server, json!([0.2, 2]));
        assert_eq!(budget_gate(server, json!({"plannedCost": 0.1}))["outcome"], "permitted");
        assert_has(
            &budget_gate(server, json!({"plannedCost": 0.11})),
            json!({"reason": "budgetExceeded", "limits": [{"scope": "actor", "exceeded": true}, {}]}),
        );
    }
    first.post("/v1/telemetry/calls", spend(json!({"actor": null}))).ok();
    eventually_used(&first, json!([0.2, 3]));
    assert_eq!(
        first.post("/v1/decisions/tool-call", json!({"configuration": "inside", "tool": "search"})).ok()["verdict"],
        "allowed"
    );
    assert_eq!(
        first.post("/v1/decisions/send", json!({"configuration": "inside", "operation": "chat"})).ok()["verdict"],
        "blocked"
    );
    assert_has(&first.all("/v1/governance/events"), json!([{"decision": "call_blocked", "reason": "budgetExceeded"}]));
}

#[test]
fn the_ledger_outlives_the_telemetry_window_and_its_switch() {
    let server = Server::with_catalogue("privacy.retention.telemetry = 7");
    server.patch("/v1/users/editor", json!({"budget": {"requestsPerMonth": 9}})).ok();
    let month = Calendar::at(Utc::now(), chrono_tz::UTC).month.start;
    let times = [
        month,
        month - TimeDelta::days(20),
        Calendar::ledger_start(Utc::now(), chrono_tz::UTC) - TimeDelta::seconds(1),
    ];
    let calls: Value = times.iter().map(|time| spend(json!({"id": "a", "occurredAt": time}))).collect();
    server.post("/v1/telemetry/calls", &calls).ok();
    eventually_used(&server, json!([1]));
    eventually("the ledger had taken them in", || server.database.count("ledger_backlog") == 0);
    server.post("/v1/jobs/privacy-purge/runs", "").ok();
    let charged = || column(&server.get("/v1/actors/editor/data").ok()["ledger"], "requests");
    assert_eq!(charged(), json!([1, 1]), "this month and the last");

    server.post("/v1/telemetry/calls", &calls[1]).ok();
    server.configure("telemetry.enabled = false");
    let unstored = spend(json!({"id": "b", "occurredAt": month}));
    server.post("/v1/telemetry/calls", json!([calls[0], unstored, unstored])).ok();
    eventually_used(&server, json!([2]));
    assert_eq!(charged(), json!([1, 2]));
}
