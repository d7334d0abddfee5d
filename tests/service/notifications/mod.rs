//! Notifications that are sent to the webhook.

use crate::support::{receiver::Receiver, *};

fn notifying(settings: &str) -> (Receiver, Server) {
    let receiver = Receiver::start();
    let server = Server::custom(&Database::create(), settings, |command| command.args(receiver.args()));
    server.put("/v1/catalogue", catalogue()).ok();
    (receiver, server)
}

#[test]
fn a_notification_is_retried_follows_no_redirect_and_has_no_content() {
    let (receiver, server) = notifying("");
    receiver.refuse_with(Some("307 Temporary Redirect\r\nlocation: /elsewhere"));
    server.put("/v1/users/%3C!channel%3E", "{}").ok();
    let question =
        json!({"configuration": "inside", "tool": "publish", "actor": "<!channel>", "arguments": {"to": "a secret"}});
    server.post("/v1/approvals", question).ok();
    eventually("it was tried", || receiver.refused() > 0);
    let metrics = server.get("/metrics").text();
    assert!(metrics.contains("llmgov_notifications_undelivered 1") && metrics.contains("llmgov_approvals_pending 1"));
    assert!(receiver.refused() < 5, "it followed the redirect");

    receiver.refuse_with(None);
    eventually("it arrived", || receiver.received("approval.requested").len() == 1);
    let notification = &receiver.received("approval.requested")[0];
    assert!(notification["text"].as_str().unwrap().starts_with("`&lt;!channel&gt;` needs approval"));
    assert!(!notification.to_string().contains("a secret"));
}

#[test]
fn a_limit_is_announced_once_at_80_and_once_at_100_percent() {
    let (receiver, server) = notifying("");
    server.patch("/v1/users/editor", json!({"budget": {"requestsPerDay": 5}})).ok();
    server.patch("/v1/configurations/outside", json!({"budget": {"costPerDay": 1}})).ok();
    let send = || {
        server
            .post("/v1/decisions/send", json!({"configuration": "inside", "operation": "chat", "actor": "editor"}))
            .ok()
    };
    let messages = Vec::from_iter((0..8).map(|_| send()["gates"]["budget"]["message"].clone()));
    assert_eq!(messages[4], "The actor `editor` has 1 left of its requests limit of 5 per day.");
    server.post("/v1/telemetry/calls", call(json!({"configuration": "outside", "cost": 0.85}))).ok();

    eventually("all had arrived", || {
        receiver.received("budget.warning").len() == 2 && receiver.received("budget.exhausted").len() == 1
    });
    assert_has(
        &receiver.received("budget.exhausted")[0]["data"],
        json!({"scope": "actor", "id": "editor", "limit": 5}),
    );
    assert_eq!(server.database.count("notifications"), 3);
}

#[test]
fn a_failed_job_is_announced() {
    let (receiver, server) = notifying("");
    server.configure("this is no setting");
    server.post("/v1/jobs/privacy-purge/runs", "").problem(503);
    eventually("it arrived", || receiver.received("job.failed").len() == 1);
}
