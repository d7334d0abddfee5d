//! The gates. The simulator, the live decision, the matrix and the change preview all ask here.

mod access;
mod approval;
mod budget;
mod context;
mod evidence;
mod routing;
mod scope;
mod send;
mod tool;
mod tool_call;

use std::borrow::Cow;

use serde::Serialize;
use utoipa::ToSchema;

pub use access::admits;
pub use budget::limits_of;
pub use context::ContextGate;
pub use evidence::{EventKind, Finding};
pub use scope::{Actor, ActorView, Scope};
pub use send::{ModelRef, SendDecision, SendGates};
pub use tool_call::{Standing, ToolCallDecision, ToolVerdict};

use super::vocabulary::vocabulary;

vocabulary! {
    /// The answer to a call, least permissive first.
    Verdict { Blocked, AllowedAfterApproval, Allowed }
}

vocabulary! {
    /// What one gate says. An `observed` call proceeds, and is recorded.
    Outcome { Permitted, Refused, Observed, ApprovalRequired }
}

vocabulary! {
    /// Why a gate refused or observed.
    Reason {
        ActorUnresolved, ConfigurationInactive, TaskInactive, NotInGroup,
        NotRegistered, ToolDisabled, RequiresAdmin, ConfigurationGroup, SkillAllowList, TrustZone,
        NoCandidates, AllRefused, ModelInactive, BudgetExceeded,
    }
}

impl Verdict {
    fn of(outcomes: impl IntoIterator<Item = Outcome>) -> Self {
        let verdicts = outcomes.into_iter().map(|outcome| match outcome {
            Outcome::Refused => Self::Blocked,
            Outcome::ApprovalRequired => Self::AllowedAfterApproval,
            Outcome::Permitted | Outcome::Observed => Self::Allowed,
        });
        verdicts.min().unwrap_or(Self::Allowed)
    }
}

/// What every gate reports.
#[derive(Debug, Clone, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Gate {
    pub outcome: Outcome,
    pub reason: Option<Reason>,
    /// Whether another actor could get another answer.
    pub actor_scoped: bool,
    #[schema(value_type = String)]
    pub message: Cow<'static, str>,
}

impl Gate {
    fn new(outcome: Outcome, reason: Option<Reason>, message: impl Into<Cow<'static, str>>) -> Self {
        Self { outcome, reason, actor_scoped: false, message: message.into() }
    }

    /// Refused if there is a reason, else permitted.
    fn unless(reason: Option<Reason>, message: impl Into<Cow<'static, str>>) -> Self {
        Self::new(if reason.is_some() { Outcome::Refused } else { Outcome::Permitted }, reason, message)
    }

    fn for_this_actor(self) -> Self {
        Self { actor_scoped: true, ..self }
    }

    pub fn refuses(&self) -> bool {
        self.outcome == Outcome::Refused
    }
}
