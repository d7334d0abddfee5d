//! What each privacy level stores, and which level applies.

use std::sync::atomic::{AtomicUsize, Ordering};

use itertools::iproduct;

use crate::support::*;

const LEVELS: [&str; 4] = ["none", "metadata", "redacted", "full"];
const OWN_LEVELS: [Option<&str>; 4] = [Some("none"), Some("metadata"), Some("redacted"), None];

/// How much of the probe is in the database, least first.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
enum Stored {
    Nothing,
    MaskedAndCut,
    Masked,
    Verbatim,
}

fn probe() -> Value {
    json!(format!("write to someone@mail.example {} end", "x ".repeat(1_500)))
}

fn stored(server: &Server, sql: &str) -> Stored {
    match server.database.texts(sql).pop().unwrap() {
        None => Stored::Nothing,
        Some(text) if text.contains("someone@") => Stored::Verbatim,
        Some(text) if text.contains(" end") => Stored::Masked,
        Some(_) => Stored::MaskedAndCut,
    }
}

fn stored_in_run(server: &Server, run: &str) -> [Stored; 2] {
    [
        format!("SELECT content FROM run_events WHERE run_id = '{run}' ORDER BY seq DESC"),
        format!("SELECT answer FROM runs WHERE id = '{run}'"),
    ]
    .map(|sql| stored(server, &sql))
}

/// Starts a server with a provider, a fixed configuration and a task for each level, named by its index in
/// `OWN_LEVELS`.
fn server_with_all_levels(settings: &str) -> Server {
    let each = |record: &dyn Fn(String, Option<&str>) -> Value| {
        (0..4).map(|index| record(index.to_string(), OWN_LEVELS[index])).collect::<Vec<_>>()
    };
    let server = Server::start(settings);
    let mut configurations = each(&|id, _| json!({"id": id, "model": id}));
    configurations.push(json!({"id": "auto", "criteria": {}}));
    server.put("/v1/catalogue", json!({
        "providers": each(&|id, level| json!({"id": id, "adapter": "a", "privacyLevel": level})),
        "models": each(&|id, _| json!({"id": id, "provider": id, "modelId": if id == "0" { "own" } else { "shared" }})),
        "tasks": each(&|id, level| json!({"id": id, "privacyLevel": level})),
        "configurations": configurations,
    })).ok();
    server
}

fn write_run(server: &Server, run: Value, provider: Option<&str>) -> Value {
    let path = format!("/v1/runs/{}", server.post("/v1/runs", run).ok()["id"].as_str().unwrap());
    server.post(&format!("{path}/events"), json!({"kind": "response", "provider": provider, "content": probe()})).ok();
    server.patch(&path, json!({"answer": probe(), "provider": provider, "resumeState": probe()})).ok()
}

#[test]
fn every_combination_of_levels_stores_what_the_rules_say_and_tightening_never_more() {
    let server = server_with_all_levels("");
    let at = |level: usize| [Stored::Nothing, Stored::Nothing, Stored::MaskedAndCut, Stored::Verbatim][level];
    let mut seen = Vec::new();
    for global in 0..4 {
        server.configure(&format!("privacy.level = {}", LEVELS[global]));
        for (provider, task, queued) in iproduct!(0..4, 0..4, [false, true]) {
            let (id, level) = (format!("{global}{provider}{task}{queued}"), global.min(provider).min(task));
            let receipt = write_run(
                &server,
                json!({"id": id, "configuration": provider.to_string(), "task": task.to_string(), "queued": queued}),
                None,
            );
            let answer = match () {
                _ if !queued || level == 3 => at(level),
                _ if global == 0 || provider < 2 || task < 2 => Stored::Nothing,
                _ => Stored::Masked,
            };
            assert_eq!(stored_in_run(&server, &id), [at(level), answer], "{id}");
            assert_has(
                &receipt,
                json!({"privacyLevel": LEVELS[level], "answerStored": answer != Stored::Nothing, "answerBytes": probe().to_string().len()}),
            );
            seen.push(([global, provider, task], queued, stored_in_run(&server, &id)));
        }
        // With no provider named, the strictest of those that offer `shared` is provider 1.
        for (provider, level) in
            [(Some("0"), 0), (Some("1"), 1), (Some("2"), 2), (Some("3"), 3), (None, 1), (Some("unknown"), 0)]
        {
            let result = json!({"set": "s", "modelId": "shared", "provider": provider, "grader": "g", "meanScore": 1, "details": probe()});
            assert_eq!(server.post("/v1/evaluations", result).ok()["privacyLevel"], LEVELS[global.min(level)]);
            assert_eq!(stored(&server, "SELECT details FROM evaluations ORDER BY seq"), at(global.min(level)));
        }
        server.post("/v1/skill-audit", json!({"event": "e", "skill": "s", "details": probe()})).ok();
        assert_eq!(stored(&server, "SELECT details FROM skill_audit ORDER BY occurred_at"), at(global));
        server.post("/v1/conversations/c/messages", json!({"role": "user", "content": probe()})).ok();
        assert_eq!(stored(&server, "SELECT content FROM messages ORDER BY seq"), Stored::Verbatim);
    }
    assert_eq!(server.database.count("runs WHERE resume_state LIKE '%someone@%'"), 128);
    for ((tight, queued, less), (loose, also_queued, more)) in iproduct!(&seen, &seen) {
        if queued == also_queued && tight.iter().zip(loose).all(|(a, b)| a <= b) {
            assert!(less[0] <= more[0] && less[1] <= more[1], "{tight:?} stores more than {loose:?}");
        }
    }
}

#[test]
fn a_joining_provider_filters_what_is_stored_and_an_edit_does_not() {
    let server = server_with_all_levels("privacy.level = full");
    for (id, queued, redacted_answer) in [("plain", false, Stored::MaskedAndCut), ("queued", true, Stored::Masked)] {
        let path = format!("/v1/runs/{id}");
        write_run(&server, json!({"id": id, "configuration": "auto", "queued": queued}), Some("3"));
        assert_eq!(
            server.post(&format!("{path}/events"), json!({"kind": "request", "content": 1})).faults(),
            json!(["/provider"])
        );
        assert_eq!(server.patch(&path, json!({"answer": 1})).faults(), json!(["/provider"]));
        assert_eq!(stored_in_run(&server, id), [Stored::Verbatim; 2]);

        assert_has(
            &server.patch(&path, json!({"provider": "2"})).ok(),
            json!({"privacyLevel": "redacted", "providers": ["3", "2"]}),
        );
        assert_eq!(stored_in_run(&server, id), [Stored::MaskedAndCut, redacted_answer]);
        server.post(&format!("{path}/events"), json!({"kind": "request", "provider": "1"})).ok();
        assert_eq!(stored_in_run(&server, id), [Stored::Nothing; 2]);
    }

    write_run(&server, json!({"id": "edited", "configuration": "3"}), None);
    let add_event = || {
        server.post("/v1/runs/edited/events", json!({"kind": "tool", "content": "later"})).ok()["privacyLevel"].clone()
    };
    server.patch("/v1/providers/3", json!({"privacyLevel": "none"})).ok();
    assert_eq!(add_event(), "none");
    server.patch("/v1/providers/3", json!({"privacyLevel": null})).ok();
    assert_eq!(add_event(), "none", "a run's level never loosens");
    assert_eq!(column(&server.all("/v1/runs/edited/events"), "content"), json!([probe(), null, null]));
}

#[test]
fn an_unreadable_level_drops_one_writes_content_and_changes_nothing_else() {
    let server = server_with_all_levels("privacy.level = full");
    write_run(&server, json!({"id": "r", "configuration": "3"}), None);
    let answer = server
        .post(
            "/v1/runs/r/events",
            json!([{"kind": "tool", "provider": "typo", "content": "a"}, {"kind": "tool", "content": "b"}]),
        )
        .ok();
    assert!(answer["privacyLevel"] == "none" && answer["privacyNote"].as_str().unwrap().contains("`typo`"), "{answer}");
    assert_eq!(server.patch("/v1/runs/r", json!({"provider": "typo", "answer": "c"})).ok()["answerStored"], false);
    assert_eq!(column(&server.all("/v1/runs/r/events"), "content"), json!([probe(), null, "b"]));
    assert_has(
        &server.get("/v1/runs/r").ok(),
        json!({"privacyLevel": "full", "answer": probe(), "answerBytes": probe().to_string().len(), "providers": ["3"]}),
    );

    for run in [
        json!({"id": "a", "configuration": "typo", "queued": true}),
        json!({"id": "b", "configuration": "3", "task": "typo"}),
    ] {
        assert_eq!(write_run(&server, run.clone(), None)["privacyLevel"], "none");
        assert_eq!(stored_in_run(&server, run["id"].as_str().unwrap()), [Stored::Nothing; 2]);
    }
    server.configure("privacy.level = nome");
    assert_eq!(write_run(&server, json!({"configuration": "3", "queued": true}), None)["answerStored"], false);
}

#[test]
fn no_content_remains_when_a_none_provider_joins_amid_writes() {
    let server = server_with_all_levels("privacy.level = full");
    let replica = Server::on(&server.database, "privacy.level = full");
    for round in 0..5 {
        let path = format!("/v1/runs/{round}");
        server.post("/v1/runs", json!({"id": round.to_string(), "configuration": "auto"})).ok();
        let written = AtomicUsize::new(0);
        std::thread::scope(|threads| {
            for client in [&server, &replica, &server, &replica] {
                threads.spawn(|| {
                    while written.fetch_add(1, Ordering::Relaxed) < 30 {
                        client
                            .post(
                                &format!("{path}/events"),
                                json!({"kind": "response", "provider": "3", "content": "RACED"}),
                            )
                            .ok();
                        client.patch(&path, json!({"provider": "3", "answer": "RACED"})).ok();
                    }
                });
            }
            while written.load(Ordering::Relaxed) < 10 {
                std::thread::yield_now();
            }
            server.post(&format!("{path}/events"), json!({"kind": "request", "provider": "0"})).ok();
        });
    }
    assert_eq!((server.database.count("run_events"), server.database.tables_with("RACED")), (5 * 31, vec![]));
}

#[test]
fn at_the_default_level_a_marker_reaches_no_table_no_log_and_no_error() {
    const MARKER: &str = "MARKER 7f3a";
    let server =
        Server::custom(&Database::create(), "", |command| command.arg("--log-requests").env("RUST_LOG", "trace"));
    server.put("/v1/catalogue", catalogue()).ok();
    server.post("/v1/runs", json!({"id": "r", "configuration": "inside"})).ok();
    let nested = json!({MARKER: [{"deep": MARKER}], "text": json!({"inner": MARKER}).to_string()});
    let chat = json!({
        "messages": [{"role": "user", "content": MARKER, "name": MARKER}, {"role": "assistant", "tool_calls": [{"id": MARKER, "function": {"name": MARKER, "arguments": nested}}]}],
        "toolSchemas": [{"function": {"name": "unregistered", "description": MARKER, "parameters": nested}}],
    });
    let writes = [
        ("POST", "/v1/decisions/send", with(json!({"configuration": "inside", "operation": "chat"}), chat.clone())),
        ("POST", "/v1/telemetry/calls", with(call(json!({"success": false, "errorClass": "Timeout"})), chat)),
        ("POST", "/v1/governance/events", json!({"decision": "content_filter", "reason": "pii"})),
        ("POST", "/v1/runs/r/events", json!({"kind": "tool", "content": nested})),
        ("PATCH", "/v1/runs/r", json!({"answer": nested, "resumeState": nested, "status": "failed"})),
        (
            "POST",
            "/v1/evaluations",
            json!({"set": "s", "modelId": "llama", "grader": "g", "meanScore": 0, "details": nested}),
        ),
        ("POST", "/v1/skill-audit", json!({"event": "e", "skill": "s", "details": nested})),
    ];
    for (method, path, body) in writes {
        let send = |text: String| {
            let reply = server.send(method, path, &[], text);
            assert!(!reply.text().contains(MARKER), "{}", reply.text());
            reply.status
        };
        assert_eq!(send(body.to_string()), 200, "{path}");
        assert_eq!(send(format!("{body}{MARKER}").replace("\":", "\"")), 400, "{path}");
        for field in [
            "occurredAt",
            "reason",
            "errorClass",
            "messages",
            "toolSchemas",
            "status",
            "kind",
            "meanScore",
            "latencyMs",
            "prompt",
        ] {
            for misplaced in [json!(MARKER), json!([MARKER])] {
                assert_eq!(send(with(body.clone(), json!({field: misplaced})).to_string()), 422, "{path} {field}");
            }
        }
    }
    assert_eq!(server.database.tables_with(MARKER), [""; 0]);

    server.post("/v1/conversations/c/messages", json!({"role": "user", "content": nested})).ok();
    server.post("/v1/runs", json!({"id": "q", "configuration": "inside", "queued": true})).ok();
    server.patch("/v1/runs/q", json!({"answer": nested})).ok();
    assert_eq!(server.database.tables_with(MARKER), ["messages", "runs"]);
    assert!(
        server.log().contains("appendMessages")
            && !server.log().contains(MARKER)
            && !server.get("/metrics").text().contains(MARKER)
    );
}

#[test]
fn the_readout_says_what_set_each_level() {
    let server = server_with_all_levels("privacy.level = redacted");
    let levels = server.get("/v1/policy/privacy-levels").ok();
    assert_eq!(column(&levels["providers"], "setBy"), json!(["provider:0", "provider:1", "global", "global"]));
    assert_eq!(column(&levels["tasks"], "level"), json!(["none", "metadata", "redacted", "redacted"]));
    assert_has(
        &levels["configurations"][4],
        json!({"id": "auto", "level": "none", "setBy": "provider:0", "queuedAnswer": "dropped"}),
    );
}
