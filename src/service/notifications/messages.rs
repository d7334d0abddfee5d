//! Words the notifications. None of them has any content, such as a call's arguments.

use chrono::{DateTime, Utc};
use serde::Serialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::{
    base::values::Name,
    domain::jobs::JobRun,
    policy::{
        approvals::ApprovalStatus,
        budgets::{BudgetLimit, Threshold},
        spending::{Spender, Usage},
    },
    store::{approvals::ApprovalRow, notifications::Notification},
};

#[derive(Serialize)]
struct Body<'a> {
    r#type: &'a str,
    timestamp: DateTime<Utc>,
    /// One sentence, which a chat's incoming webhook shows as it is.
    text: String,
    data: Value,
}

fn notification(kind: &str, text: String, data: Value, people: [Option<&Name>; 2], now: DateTime<Utc>) -> Notification {
    let body = json!(Body { r#type: kind, timestamp: now, text, data }).to_string();
    Notification {
        id: uuid::Uuid::now_v7().into(),
        body,
        people: people.map(|person| person.cloned()),
        keep_until: now,
    }
}

/// Formats a name as code, so that a chat finds no mention, link or markup in it.
fn quoted(name: &str) -> String {
    format!("`{}`", name.replace('`', "'").replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"))
}

/// Says that the approval was requested or decided, depending on its status.
pub fn approval_notification(row: &ApprovalRow, now: DateTime<Utc>) -> Notification {
    let ApprovalRow { id, status, app, configuration, tool, actor, run, expires_at, decided_by, decided_at, .. } = row;
    let requester = actor.as_deref().map_or("An anonymous caller".to_owned(), quoted);
    let call = format!("{} through {}", quoted(tool), quoted(configuration));
    let (kind, text) = match (status, decided_by) {
        (ApprovalStatus::Pending, _) | (_, None) => {
            ("approval.requested", format!("{requester} needs approval {} to call {call}.", quoted(id)))
        }
        (_, Some(approver)) => {
            ("approval.decided", format!("{} has {status} {}, a call of {call}.", quoted(approver), quoted(id)))
        }
    };
    let data = json!({
        "id": id, "status": status, "app": app, "configuration": configuration, "tool": tool, "actor": actor, "run": run,
        "approvers": row.approver_sets.groups(), "expiresAt": expires_at, "decidedBy": decided_by, "decidedAt": decided_at,
    });
    notification(kind, text, data, [actor.as_ref(), decided_by.as_ref()], now)
}

/// Makes a notification for each threshold that the limit reaches once `more` is used. The id of each is the same all
/// through the period, so that it is sent only once.
pub fn budget_notifications(it: &BudgetLimit, more: Usage, now: DateTime<Utc>) -> impl Iterator<Item = Notification> {
    it.thresholds(more).map(move |threshold| {
        let BudgetLimit { scope, id, measure, period, limit, resets_at, .. } = it;
        let share = if threshold == Threshold::Warning { "80%" } else { "all" };
        let text =
            format!("The {scope} {} has taken {share} of its {measure} limit of {limit} per {period}.", quoted(id));
        let person = (*scope == Spender::Actor).then_some(id);
        let identity = Sha256::digest(json!([threshold, it.without_usage(), resets_at]).to_string());
        Notification {
            id: uuid::Builder::from_custom_bytes(std::array::from_fn(|at| identity[at])).into_uuid().into(),
            keep_until: *resets_at,
            ..notification(&format!("budget.{threshold}"), text, json!(it), [person, None], now)
        }
    })
}

pub fn failed_job_notification(run: &JobRun, now: DateTime<Utc>) -> Notification {
    let text = format!("The job {} has failed.", quoted(run.job.into()));
    notification(
        "job.failed",
        text,
        json!({"job": run.job, "id": run.id, "trigger": run.trigger, "startedAt": run.started_at}),
        [None; 2],
        now,
    )
}
