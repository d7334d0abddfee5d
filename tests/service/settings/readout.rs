//! Reading the settings file, and showing the settings in force.

use std::fs;

use crate::support::*;

pub fn row(server: &Server, key: &str) -> Value {
    let readout = server.get("/v1/policy?all=true").ok();
    readout["settings"].as_array().unwrap().iter().find(|row| row["key"] == key).unwrap().clone()
}

fn warnings(server: &Server) -> Value {
    server.get("/v1/policy").ok()["warnings"].clone()
}

#[test]
fn the_readout_shows_the_main_keys_and_the_windows_that_differ() {
    let server = Server::start(
        "privacy.retentionDays = 7\nprivacy.retention.approval = 30\nprivacy.retention.telemetry = 7\nprivacy.retention.agentRun = 0",
    );
    assert_has(
        &server.get("/v1/policy").ok(),
        json!({"warnings": [], "settings": [
            {"key": "privacy.level", "value": "metadata", "source": "default", "configured": null, "fellBack": false},
            {"key": "privacy.retentionDays", "value": "7", "source": "file", "configured": "7", "resolver": "retentionWindow"},
            {"key": "tools.dataClassEnforcement", "value": "enforce"},
            {"key": "skills.minTrustLevel", "value": "untrusted"},
            {"key": "privacy.retention.approval", "value": "30"},
        ]}),
    );
}

#[test]
fn a_broken_value_falls_back_and_says_so() {
    let server = Server::start("");
    for (key, text, value) in [
        ("privacy.level", "ful", "metadata"),
        ("privacy.retentionDays", "0", "30"),
        ("privacy.retentionDays", "7 days", "30"),
        ("privacy.retentionDays", "1,000", "30"),
        ("privacy.retentionDays", "99999999999999999999 x", "30"),
        ("privacy.retention.telemetry", "-1", "30"),
        ("tools.dataClassEnforcement", "off", "enforce"),
        ("skills.minTrustLevel", "", "untrusted"),
        ("routing.policyMode", "cheap", "providerPriority"),
        ("telemetry.enabled", "nope", "true"),
        ("budget.timeZone", "Mars/Olympus", "UTC"),
    ] {
        server.configure(&format!("{key} = {text}"));
        assert_has(&row(&server, key), json!({"value": value, "configured": text, "fellBack": true, "source": "file"}));
        assert_has(&warnings(&server), json!([{"code": "brokenValue"}]));
    }
}

#[test]
fn warnings_name_what_would_otherwise_go_unnoticed() {
    let file = "privacy.levle = full\nskills.minTrustLevel = community\nskills.minTrustLevel = verified\nprivacy.retention.agentRun = 9";
    let server = Server::custom(&Database::create(), file, |command| {
        command
            .env("LLMGOV_PRIVACY_RETENTION_AGENT_RUN", "3")
            .env("LLMGOV_ADMIN_TOKN", "a-secret")
            .env("LLMGOV_LOG_FORMAT", "text")
    });
    assert_has(&row(&server, "skills.minTrustLevel"), json!({"value": "verified"}));
    assert_has(&row(&server, "privacy.retention.agentRun"), json!({"value": "3", "source": "environment"}));
    assert_eq!(
        column(&warnings(&server), "code"),
        json!(["repeatedKey", "overridden", "unknownKey", "unknownVariable"])
    );
    let text = warnings(&server).to_string();
    assert!(
        text.contains("nearest is `privacy.level`")
            && text.contains("nearest is `LLMGOV_ADMIN_TOKEN`")
            && !text.contains("a-secret")
    );
}

#[test]
fn a_file_reads_the_same_however_it_was_saved_or_typed() {
    let clean = "privacy.level = redacted\nprivacy.retentionDays = 7\nbudget.timeZone = Asia/Tokyo\ntelemetry.enabled = false\n";
    let server = Server::start(clean);
    let expected = json!({"fingerprint": server.get("/v1/policy").ok()["fingerprint"], "warnings": []});
    let utf16 =
        |order: fn(u16) -> [u8; 2]| format!("\u{feff}{clean}").encode_utf16().flat_map(order).collect::<Vec<_>>();
    for file in [
        format!("\u{feff}{}", clean.replace('\n', "\r\n")).into_bytes(),
        clean.replace('\n', "\r").into_bytes(),
        clean.to_uppercase().into_bytes(),
        clean.replace(' ', "\u{a0}\t").into_bytes(),
        clean.replace(" = ", "=\"").replace('\n', "\" ; why\n\n").into_bytes(),
        clean.replace("= ", "= “").replace('\n', "”# why\n").into_bytes(),
        b"; Gr\xfc\xdfe\ntelemetry.enabled=No\nbudget.timezone='asia/tokyo'\n [Privacy] \nlevel=Redacted\nretentionDays=007".to_vec(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ] {
        server.configure("");
        fs::write(server.settings_file(), &file).unwrap();
        assert_has(&server.get("/v1/policy").ok(), expected.clone());
    }
}

#[test]
fn an_edit_reaches_decisions_without_a_restart_or_a_readout() {
    let server = Server::with_catalogue("");
    let verdict = || {
        server.post("/v1/simulations/tool-call", json!({"configuration": "outside", "tool": "logs"})).ok()["verdict"]
            .clone()
    };
    let (target, link) = (server.settings_file().with_extension("v2"), server.settings_file().with_extension("link"));
    assert_eq!(verdict(), "blocked");
    fs::write(&target, "tools.dataClassEnforcement = observe").unwrap();
    std::os::unix::fs::symlink(target, &link).unwrap();
    fs::rename(link, server.settings_file()).unwrap();
    eventually("the swapped link counted", || verdict() == "allowed");
}

#[test]
fn without_its_file_retention_is_unknown_and_purges_delete_nothing() {
    let file = "privacy.level = full\ntools.dataClassEnforcement = observe\nprivacy.retentionDays = 90";
    let server =
        Server::custom(&Database::create(), file, |command| command.env("LLMGOV_SKILLS_MIN_TRUST_LEVEL", "verified"));
    server.post("/v1/telemetry/calls", call(json!({"occurredAt": days_ago(500)}))).ok();
    fs::remove_file(server.settings_file()).unwrap();

    let readout = server.get("/v1/policy").ok();
    assert_eq!(column(&readout["settings"], "value"), json!(["metadata", "unknown", "enforce", "verified"]));
    assert_eq!(column(&readout["warnings"], "code"), json!(["unreadableFile"]));
    assert_eq!(server.get("/v1/policy/retention").ok()["items"][0]["days"], Value::Null);
    for body in ["", r#"{"days": 1}"#] {
        let problem = server.post("/v1/jobs/privacy-purge/runs", body).problem(503);
        assert!(problem["detail"].as_str().unwrap().contains("llmgov.ini"), "{problem}");
    }
    assert_eq!(column(&server.all("/v1/jobs/privacy-purge/runs"), "status"), json!(["failed", "failed"]));
    assert_eq!(server.database.count("calls"), 1);

    server.configure(file);
    assert_eq!(row(&server, "privacy.level")["value"], "full");
}

#[test]
fn a_file_that_cannot_be_used_stops_start_up_with_the_cause() {
    let directory = scratch();
    let file = directory.path().join("llmgov.ini");
    for (text, cause) in [
        (None, "No such file"),
        (Some("\nprivacy.level: full"), "line 2"),
        (Some("jobs.privacyPurge.schedule = 0 0 30 2 *"), "never fires"),
    ] {
        text.inspect(|text| fs::write(&file, text).unwrap());
        let output =
            llmgov().args(["serve", "--database-url", "postgres://unused", "--settings"]).arg(&file).output().unwrap();
        assert!(!output.status.success() && String::from_utf8_lossy(&output.stderr).contains(cause), "{output:?}");
    }
}
