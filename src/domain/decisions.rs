//! The log of live tool-call decisions, and the state that they leave in a run.

use chrono::{DateTime, TimeDelta, Utc};
use serde::Serialize;
use utoipa::ToSchema;

use super::{
    content::StoredContent,
    paging::{Keyed, list_filter},
    record::{OccurredAt, RecordId, reported},
};
use crate::{
    base::{values::Name, vocabulary::vocabulary},
    policy::{
        backtest::Basis,
        gates::{AllowedCounts, Reason, Trail, Verdict},
    },
};

/// A live decision on a tool call.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct LoggedDecision {
    #[schema(value_type = Name)]
    pub id: RecordId,
    #[schema(value_type = DateTime<Utc>)]
    pub occurred_at: OccurredAt,
    /// The app that asked.
    pub app: Name,
    pub configuration: Name,
    pub task: Option<Name>,
    pub tool: Name,
    pub actor: Option<Name>,
    pub run: Option<Name>,
    pub tool_call_id: Option<Name>,
    pub correlation_id: Option<Name>,
    pub verdict: Verdict,
    /// The reason of the first gate that refused the call. It is `answerBlocked` if no gate did, but a gateway held
    /// back the whole answer that had the call.
    pub reason: Option<Reason>,
    /// The rule that blocked the call, or that required or waived its approval.
    pub rule: Option<Name>,
    /// The approval that the call used, waited for, or was refused by.
    pub approval: Option<Name>,
    pub catalogue_revision: i64,
    /// The arguments that the tool's `recordArguments` asked for. They are shown only with the scope `content`.
    pub arguments: Option<StoredContent>,
    #[serde(skip)]
    pub argument_bytes: Option<i32>,
    #[serde(skip)]
    pub basis: Option<Basis>,
}

reported!(LoggedDecision);

list_filter!(DecisionFilter {
    app: Name,
    configuration: Name,
    tool: Name,
    actor: Name,
    run: Name,
    verdict: Verdict,
    rule: Name
});

/// The decisions that match a filter, among those that a caller may see.
#[derive(Clone, Default)]
pub struct DecisionQuery {
    pub filter: DecisionFilter,
    pub only_app: Option<Name>,
    pub only_actor: Option<Name>,
    /// Whether `only_actor` also lets the decisions without an actor through.
    pub includes_anonymous: bool,
    pub only_configurations: Option<Vec<Name>>,
}

impl DecisionQuery {
    pub fn is_visible(&self, decision: &LoggedDecision) -> bool {
        self.only_app.as_ref().is_none_or(|app| *app == decision.app)
            && (self.only_actor.is_none()
                || self.only_actor == decision.actor
                || (self.includes_anonymous && decision.actor.is_none()))
            && self.only_configurations.as_ref().is_none_or(|allowed| allowed.contains(&decision.configuration))
    }
}

vocabulary! {
    /// What a summary of decisions is grouped by.
    DecisionGrouping { Tool, Rule, App, Configuration, Actor, Run, Hour, Day }
}

/// The number of decisions with each verdict.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct VerdictCounts {
    /// The value that the decisions are grouped by. It is null for those without a rule, an actor or a run.
    pub key: Option<String>,
    pub allowed: i64,
    pub allowed_after_approval: i64,
    pub blocked: i64,
}

impl Keyed for VerdictCounts {
    type Key = (i64, String);

    fn key(&self) -> Self::Key {
        (self.allowed + self.allowed_after_approval + self.blocked, self.key.clone().unwrap_or_default())
    }
}

/// The state of a run that decisions depend on. It comes from the run's record, its trail, or both.
#[derive(Debug, Clone)]
pub struct RunState {
    pub run: Name,
    pub app: Name,
    pub actor: Option<Name>,
    pub has_record: bool,
    pub has_ended: bool,
    pub allowed: AllowedCounts,
    pub decisions: i64,
    pub last_decision_at: Option<DateTime<Utc>>,
    /// Whether a decision has named someone other than `actor`.
    pub is_shared: bool,
}

impl RunState {
    pub fn new(run: Name, app: Name, actor: Option<Name>) -> Self {
        let (has_record, has_ended, allowed, decisions, last_decision_at, is_shared) = Default::default();
        Self { run, app, actor, has_record, has_ended, allowed, decisions, last_decision_at, is_shared }
    }

    pub fn trail(&self) -> Trail {
        Trail { run_has_ended: self.has_ended, ..self.allowed.trail() }
    }

    /// Returns the time for the run's next decision. It is later than all earlier ones, even if the clocks of two
    /// replicas differ, so that the log has them in the order in which they were made.
    pub fn next_time(&self, now: DateTime<Utc>) -> DateTime<Utc> {
        self.last_decision_at.map_or(now, |last| now.max(last + TimeDelta::microseconds(1)))
    }

    pub fn note(&mut self, decision: &LoggedDecision) {
        self.allowed.note(&decision.tool, decision.verdict);
        self.decisions += 1;
        self.last_decision_at = Some(*decision.occurred_at);
        self.is_shared |= decision.actor.is_some() && decision.actor != self.actor;
    }
}
