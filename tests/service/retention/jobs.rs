//! The schedules and the history of the purge jobs.

use chrono::{DateTime, TimeDelta, Utc};
use llmgov::policy::{
    jobs::{JOBS, JobName},
    schedule::Schedule,
};
use nix::sys::signal::Signal;

use crate::support::*;

const PRIVACY_RUNS: &str = "/v1/jobs/privacy-purge/runs";
const TELEMETRY_RUNS: &str = "/v1/jobs/telemetry-purge/runs";

#[test]
fn a_schedule_means_what_it_means_in_a_crontab() {
    let friday: DateTime<Utc> = "2027-01-01T10:00:00Z".parse().unwrap();
    for (text, next) in [
        ("15 0 * * *", "2027-01-02 00:15:00"),
        ("30  */15 * * * *", "2027-01-01 10:00:30"),
        ("0 3 * * 0", "2027-01-03 03:00:00"),
        ("0 3 * * 7", "2027-01-03 03:00:00"),
        ("0 3 * * 1-5", "2027-01-04 03:00:00"),
        ("0 3 * * 6-7", "2027-01-02 03:00:00"),
        ("0 3 * feb Sun", "2027-02-07 03:00:00"),
        ("0 0 */10 * *", "2027-01-11 00:00:00"),
        ("0 0 */2 * 1", "2027-01-11 00:00:00"),
        ("0 0 29 2 *", "2028-02-29 00:00:00"),
    ] {
        assert_eq!(
            text.parse::<Schedule>().unwrap().next_after(friday).unwrap().to_string(),
            format!("{next} UTC"),
            "{text}"
        );
    }
    for (text, reason) in [
        ("0 0 1 * 1", "either"),
        ("0 0 30 2 *", "never fires"),
        ("0 0 L * *", "crontab syntax"),
        ("61 * * * *", "not a valid"),
        ("daily", "five"),
        ("*/0 * * * *", "not a valid"),
    ] {
        assert!(text.parse::<Schedule>().unwrap_err().contains(reason), "{text}");
    }
}

#[test]
fn all_three_jobs_are_scheduled_by_default() {
    assert_eq!(JOBS.each_ref().map(|job| job.name), <JobName as strum::VariantArray>::VARIANTS);
    let server = Server::start("# privacyPurge, telemetryPurge and governancePurge keep their defaults");
    let jobs = server.get("/v1/jobs").ok()["items"].clone();
    assert_eq!(column(&jobs, "schedule"), json!(["15 0 * * *", "5 0 * * *", "10 0 * * *"]));
    assert_has(&jobs[1], json!({"categories": ["telemetry"], "lastRun": null, "overdue": false}));
    assert!(jobs[1]["nextRunAt"].as_str().unwrap().ends_with("T00:05:00Z"));
}

#[test]
fn two_servers_run_each_tick_once() {
    let settings = "jobs.telemetryPurge.schedule = */2 * * * * *";
    let first = Server::start(settings);
    let _second = Server::on(&first.database, settings);
    first.post("/v1/telemetry/calls", json!([call(json!({"occurredAt": days_ago(31)})), call(json!({}))])).ok();
    eventually("four ticks had run", || first.all(TELEMETRY_RUNS).as_array().unwrap().len() > 4);

    let runs = first.all(TELEMETRY_RUNS);
    let runs = &runs.as_array().unwrap()[1..];
    let tick = |run: &Value| run["startedAt"].as_str().unwrap().parse::<DateTime<Utc>>().unwrap().timestamp() / 2;
    assert!(runs.windows(2).all(|pair| tick(&pair[0]) > tick(&pair[1])), "{runs:#?}");
    assert!(runs.iter().all(|run| run["status"] == "succeeded") && runs.iter().any(|run| run["trigger"] == "schedule"));
    assert_eq!(first.database.count("calls"), 1);
}

#[test]
fn a_missed_tick_is_overdue_until_it_is_made_up_at_start() {
    let settings = "jobs.telemetryPurge.schedule = 0 0 1 7 *";
    let server = Server::start(settings);
    // The server's own check for missed ticks at start-up must finish before the clock moves.
    let looked =
        "pg_stat_activity WHERE datname = current_database() AND state = 'idle' AND query LIKE 'SELECT \"jobs\".%'";
    eventually("it had looked for a missed tick", || server.database.count(looked) > 0);
    server.set_clock_ahead(TimeDelta::days(730));
    assert_eq!(column(&server.get("/v1/jobs").ok()["items"], "overdue"), json!([false, true, false]));
    assert_eq!(column(&server.get("/v1/policy").ok()["warnings"], "code"), json!(["jobOverdue"]));

    let _restarted = [Server::on(&server.database, settings), Server::on(&server.database, settings)];
    eventually("it was made up", || {
        has(&server.all(TELEMETRY_RUNS), &json!([{"trigger": "catchUp", "status": "succeeded"}]))
    });
    assert_eq!(server.get("/v1/policy").ok()["warnings"], json!([]));
}

#[test]
fn a_killed_purge_leaves_nothing_half_deleted_and_the_next_finishes_it() {
    let mut server = Server::start("");
    let (database, other) = (server.database.clone(), Server::on(&server.database, ""));
    database.execute(
        "INSERT INTO conversations SELECT n, at, at, 5 FROM generate_series(1, 2000) n, LATERAL (SELECT now() - interval '40 days' + n * interval '1 s' AS at) t;
         INSERT INTO messages (conversation_id, id, occurred_at, role) SELECT id, n, started_at, 'user' FROM conversations, generate_series(1, 5) n;
         INSERT INTO runs SELECT id, 'c', NULL, NULL, false, 'failed', '{}', 'full', 'full', started_at, started_at, started_at FROM conversations;
         INSERT INTO run_events (run_id, id, occurred_at, kind, privacy_level) SELECT conversation_id, id, occurred_at, 'tool', 'full' FROM messages",
    );
    // The lock pauses the purge in the middle of a batch, and in the middle of one run.
    let mut blocker = database.connect();
    blocker.batch_execute("BEGIN; SELECT FROM run_events WHERE run_id = '1100' AND id = '3' FOR UPDATE").unwrap();
    let client = Client::clone(&server);
    let purging = std::thread::spawn(move || client.try_send("POST", PRIVACY_RUNS, &[], ""));
    eventually("the purge was under way", || database.count("runs") == 1_000);
    assert_eq!(other.post(PRIVACY_RUNS, "").problem(409)["code"], "jobRunning");
    assert_eq!(other.all(PRIVACY_RUNS)[0]["status"], "running");

    server.stop(Signal::SIGKILL);
    assert!(purging.join().unwrap().is_none());
    eventually("the run showed as failed", || other.all(PRIVACY_RUNS)[0]["status"] == "failed");
    drop(blocker);
    // Postgres either finishes the batch that was sent or rolls it back, but never only a part of it.
    eventually("its last statement had ended", || {
        database.count("pg_stat_activity WHERE datname = current_database() AND query ~ '^ *DELETE FROM runs'") == 0
    });
    let [conversations, messages, runs, events] =
        ["conversations", "messages", "runs", "run_events"].map(|table| database.count(table));
    assert!([800, 1_000].contains(&runs), "{runs}");
    assert_eq!([conversations, messages, events], [0, 0, 5 * runs]);
    assert_eq!(other.post(PRIVACY_RUNS, "").ok()["categories"][1]["deleted"], runs);
    assert_eq!(database.count("run_events"), 0);
}

#[test]
fn two_jobs_that_share_a_category_delete_each_row_once() {
    let server = Server::start("");
    server
        .post(
            "/v1/telemetry/calls",
            (0..600).map(|index| call(json!({"occurredAt": days_ago(30 + index % 12)}))).collect::<Value>(),
        )
        .ok();
    let deleted = std::thread::scope(|threads| {
        let running = [(PRIVACY_RUNS, 3), (TELEMETRY_RUNS, 0)].map(|(path, index)| {
            let server = &server;
            threads.spawn(move || server.post(path, "").ok()["categories"][index]["deleted"].as_i64().unwrap())
        });
        running.map(|thread| thread.join().unwrap())
    });
    assert_eq!((deleted.iter().sum::<i64>(), server.database.count("calls")), (600, 0));
}

#[test]
fn the_history_is_bounded() {
    let server = Server::start("");
    server.database.execute(
        "INSERT INTO job_runs SELECT n, 'telemetry-purge', 'api', 'succeeded', false, now() - n * interval '1 h', now(), '[]' FROM generate_series(1, 300) n",
    );
    server.post(TELEMETRY_RUNS, "").ok();
    assert_eq!(server.database.count("job_runs"), 200);
}
