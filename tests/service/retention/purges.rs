//! What a purge deletes, and what it keeps.

use std::collections::BTreeSet;

use chrono::TimeDelta;

use crate::support::*;

const CATEGORIES: [&str; 7] =
    ["conversation", "agentRun", "approval", "telemetry", "evaluation", "skillAudit", "governance"];

fn purge(server: &Server, request: Value) -> Value {
    server.post("/v1/jobs/privacy-purge/runs", request).ok()["categories"].clone()
}

/// Writes one row of a category, with `marker` in its names and its content.
fn write(server: &Server, category: &str, marker: &str, at: &str) {
    let post = |path: &str, record| server.post(path, with(record, json!({"occurredAt": at}))).ok();
    match category {
        "conversation" => {
            post(&format!("/v1/conversations/{marker}/messages"), json!({"role": "user", "content": marker}))
        }
        "telemetry" => post("/v1/telemetry/calls", call(json!({"provider": marker, "model": marker}))),
        "governance" => {
            post("/v1/governance/events", json!({"decision": "tool_denied", "reason": "trustZone", "tool": marker}))
        }
        "evaluation" => {
            post("/v1/evaluations", json!({"set": "s", "modelId": marker, "grader": "deterministic", "meanScore": 1}))
        }
        "skillAudit" => post("/v1/skill-audit", json!({"event": "e", "skill": marker})),
        _ => {
            server.post("/v1/runs", json!({"id": marker, "configuration": "inside", "occurredAt": days_ago(900)})).ok();
            post(&format!("/v1/runs/{marker}/events"), json!({"kind": "input", "content": marker}));
            let status = if category == "agentRun" { "completed" } else { "waitingForApproval" };
            server.patch(&format!("/v1/runs/{marker}"), json!({"status": status, "occurredAt": at})).ok()
        }
    };
}

#[test]
fn each_category_loses_what_is_past_its_own_window_and_nothing_of_it_remains() {
    let windows = [3, 5, 30, 7, 9, 11, 13];
    let overrides =
        CATEGORIES.iter().zip(windows).map(|(category, days)| format!("privacy.retention.{category} = {days}\n"));
    let server = Server::with_catalogue(&format!("privacy.level = full\n{}", String::from_iter(overrides)));
    for (category, days) in CATEGORIES.into_iter().zip(windows) {
        for (fate, minutes) in [("gone", 2), ("gone-long", 5 * 24 * 60), ("kept", -2)] {
            write(
                &server,
                category,
                &format!("{fate}-{category}"),
                &ago(TimeDelta::days(days) + TimeDelta::minutes(minutes)),
            );
        }
    }
    let dry = purge(&server, json!({"dryRun": true}));
    assert!(server.database.tables_with("gone-").len() >= 8);
    let real = purge(&server, json!({}));
    for run in [dry, real] {
        assert_eq!(
            (column(&run, "category"), column(&run, "days"), column(&run, "deleted")),
            (json!(CATEGORIES), json!(windows), json!(vec![2; 7]))
        );
    }
    assert_eq!(server.database.tables_with("gone-"), [""; 0]);
    for category in CATEGORIES {
        assert!(!server.database.tables_with(&format!("kept-{category}")).is_empty(), "{category}");
    }
    let readout = server.get("/v1/policy/retention").ok();
    assert!(
        readout["items"]
            .as_array()
            .unwrap()
            .iter()
            .all(|it| it["overridden"] == true && it["oldestAt"].is_string() && it["lastPurgedAt"].is_string())
    );
}

#[test]
fn a_waiting_run_outlives_a_finished_one_and_recent_activity_keeps_the_whole() {
    let server = Server::with_catalogue("privacy.retentionDays = 7\nprivacy.retention.approval = 30");
    for (category, marker, days) in [
        ("agentRun", "finished", 10),
        ("approval", "waiting", 10),
        ("approval", "revived", 40),
        ("conversation", "chat", 40),
        ("conversation", "chat", 1),
    ] {
        write(&server, category, marker, &days_ago(days));
    }
    server.post("/v1/runs/revived/events", json!({"kind": "input"})).ok();
    purge(&server, json!({}));
    assert_eq!(
        server.database.texts("SELECT id FROM runs ORDER BY id"),
        ["revived", "waiting"].map(|id| Some(id.to_owned()))
    );
    assert_eq!(server.database.count("messages"), 2);
}

#[test]
fn every_table_is_in_a_category_or_exempt_with_a_reason() {
    let server = Server::start("");
    let readout = server.get("/v1/policy/retention").ok();
    let purged = readout["items"].as_array().unwrap().iter().flat_map(|item| item["stores"].as_array().unwrap());
    let exempt = readout["exempt"].as_array().unwrap().iter().filter(|it| it["reason"] != "").map(|it| &it["store"]);
    let accounted: BTreeSet<_> = purged.chain(exempt).map(|store| store.as_str().unwrap().to_owned()).collect();
    assert_eq!(accounted, BTreeSet::from_iter(server.database.tables()));
}

#[test]
fn a_window_shortens_only_on_purpose() {
    const OWN: &str = "privacy.retention.telemetry";
    let server = Server::start("");
    for (purged_with, then, days, held) in [
        ("privacy.retentionDays = 90", "", 90, true),
        ("privacy.retentionDays = 90", "privacy.retentionDays = 9O", 90, true),
        ("privacy.retentionDays = 90", "privacy.retentionDays = 0", 90, true),
        ("privacy.retentionDays = 90", &format!("privacy.retentionDays = 9O\n{OWN} = 0"), 90, true),
        ("privacy.retentionDays = 90", "privacy.retentionDays = 10", 10, false),
        ("privacy.retentionDays = 90", &format!("{OWN} = 10"), 10, false),
        ("privacy.retentionDays = 7", "", 30, false),
        (&format!("{OWN} = 90"), "privacy.retentionDays = 10\nprivacy.retention.telemtry = 90", 90, true),
        (&format!("{OWN} = 90"), &format!("{OWN} = -90"), 90, true),
        (&format!("{OWN} = 90"), &format!("{OWN} = 0"), 30, false),
        (&format!("{OWN} = 90"), "privacy.retentionDays = 120", 120, false),
    ] {
        let run = |request: Value| server.post("/v1/jobs/telemetry-purge/runs", request).ok()["categories"][0].clone();
        server.configure(purged_with);
        run(json!({}));
        run(json!({"days": 1}));
        server.configure(then);
        let row =
            server.get("/v1/policy").ok()["settings"].as_array().unwrap().iter().find(|row| row["key"] == OWN).cloned();
        assert_eq!(row.is_some_and(|row| has(&row, &json!({"source": "held", "value": "90"}))), held, "{then}");
        for _ in 0..2 {
            assert!(has(&run(json!({})), &json!({"days": days, "held": held})), "{purged_with}, then {then}");
        }
    }
}

#[test]
fn the_command_without_its_settings_file_uses_the_last_good_window() {
    let server = Server::start("privacy.retentionDays = 90");
    purge(&server, json!({}));
    server
        .post(
            "/v1/telemetry/calls",
            json!([call(json!({"occurredAt": days_ago(60)})), call(json!({"occurredAt": days_ago(91)}))]),
        )
        .ok();
    let command = |options: &[&str]| {
        llmgov()
            .args(["purge", "telemetry-purge", "--database-url", &server.database.url])
            .args(options)
            .output()
            .unwrap()
    };
    let printed =
        |options| String::from_utf8(command(options).stdout).unwrap().split_whitespace().collect::<Vec<_>>().join(" ");
    assert_eq!(printed(&["--days", "5", "--dry-run"]), "telemetry 2 would be deleted, older than 5 days");
    assert_eq!(printed(&[]), "telemetry 1 deleted, older than 90 days (held)");
    assert_eq!(server.get("/v1/jobs").ok()["items"][1]["lastRun"]["trigger"], "cli");
    assert!(!command(&["--settings", "/nonexistent"]).status.success() && !command(&["--days", "0"]).status.success());
    assert_eq!(server.database.count("calls"), 1);
}

#[test]
fn a_huge_window_keeps_everything() {
    let server = Server::with_catalogue("privacy.retentionDays = 99999999999999999999999");
    CATEGORIES.iter().for_each(|category| write(&server, category, category, &days_ago(800)));
    for request in [json!({}), json!({"days": i64::MAX})] {
        assert_has(&purge(&server, request), json!(vec![json!({"cutoff": null, "deleted": 0}); 7]));
    }
}

#[test]
fn whole_days_are_dropped_unless_a_reader_is_in_the_way_and_can_be_written_again() {
    let server = Server::start("");
    let partitions = || {
        server.database.count(&format!(
            "pg_inherits WHERE inhparent = 'calls'::regclass AND inhrelid::regclass::text < 'calls_{}'",
            days_ago(35)[..10].replace('-', "")
        ))
    };
    let old_calls = || {
        server
            .post(
                "/v1/telemetry/calls",
                (40..43).map(|days| call(json!({"occurredAt": days_ago(days)}))).collect::<Value>(),
            )
            .ok()
    };
    old_calls();
    let mut reader = server.database.connect();
    reader.batch_execute("BEGIN; SELECT count(*) FROM calls").unwrap();
    assert_eq!((&purge(&server, json!({}))[3]["deleted"], partitions()), (&json!(3), 3));
    drop(reader);
    for _ in 0..2 {
        assert_eq!(old_calls()["accepted"], 3);
        assert_eq!((&purge(&server, json!({}))[3]["deleted"], partitions()), (&json!(3), 0));
    }
    assert_eq!(server.get("/v1/telemetry/summary?since=100d").ok()["items"], json!([]));
}

#[test]
fn the_quality_signal_follows_a_purge() {
    let server = Server::with_catalogue("routing.policyMode = quality");
    let used = || server.get("/v1/routing/explanation?configuration=auto").ok()["signalsUsed"].clone();
    write(&server, "evaluation", "llama", &days_ago(31));
    eventually("the evaluation counted", || used() == json!(["quality"]));
    purge(&server, json!({}));
    eventually("it no longer counted", || used() == json!([]));
}

#[test]
fn a_receipt_outlives_its_call_until_that_can_no_longer_be_charged() {
    let (server, late) = (Server::start(""), call(json!({"id": "c", "occurredAt": days_ago(62), "actor": "u"})));
    server.post("/v1/telemetry/calls", &late).ok();
    server
        .database
        .execute("INSERT INTO ledger_receipts SELECT now() - n * interval '1 day', n FROM generate_series(65, 70) n");
    purge(&server, json!({}));
    assert_eq!(["calls", "ledger_receipts"].map(|table| server.database.count(table)), [0, 1]);
}
