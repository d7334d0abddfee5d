//! Opens approvals.

use std::sync::Arc;

use chrono::TimeDelta;
use serde::Deserialize;
use utoipa::ToSchema;
use validator::Validate;

use super::{Approval, state::Approvals};
use crate::{
    base::values::{Money, Name},
    policy::{
        gates::{ToolArguments, ToolCallQuestion, Verdict},
        transcript::{Arguments, Transcript},
    },
    service::{
        Caller, Error, Result,
        decisions::{DEFAULT_APPROVAL_LIFETIME, Judged, Purpose},
    },
    store::approvals,
};

/// The tool-call question that was answered `allowedAfterApproval`.
#[derive(Deserialize, ToSchema, Validate)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ApprovalRequest {
    configuration: Name,
    tool: Name,
    actor: Option<Name>,
    task: Option<Name>,
    run: Option<Name>,
    correlation_id: Option<Name>,
    planned_cost: Option<Money>,
    /// The approval is for exactly these.
    #[schema(value_type = ToolArguments)]
    arguments: Arguments,
    /// Judged by the rules and dropped.
    #[schema(value_type = Option<Vec<Object>>, max_items = 100000)]
    messages: Option<Transcript>,
    /// A day unless given.
    #[validate(range(min = 1, max = 2_592_000, message = "must be from 1 to 2592000, which is 30 days"))]
    #[schema(minimum = 1, maximum = 2592000)]
    expires_in_seconds: Option<i64>,
}

impl Approvals {
    /// This is idempotent for the same call, and also returns whether the approval is new.
    pub async fn request(&self, caller: &Arc<Caller>, request: ApprovalRequest) -> Result<(bool, Approval)> {
        let ApprovalRequest {
            configuration,
            tool,
            actor,
            task,
            run,
            correlation_id,
            planned_cost,
            arguments,
            messages,
            ..
        } = request;
        let question = ToolCallQuestion {
            actor,
            task,
            run,
            correlation_id,
            planned_cost,
            arguments: Some(arguments),
            messages,
            ..ToolCallQuestion::new(configuration, tool)
        };
        let purpose =
            Purpose::RequestApproval(request.expires_in_seconds.map_or(DEFAULT_APPROVAL_LIFETIME, TimeDelta::seconds));
        let outcome = |judged: Judged| match (judged.decision.verdict, judged.approval()) {
            (Verdict::Blocked, _) => Err(Error::CallBlocked(judged.decision.gates.refusals())),
            (_, None) => Err(Error::NoApprovalNeeded),
            (_, Some(id)) => Ok((judged.opened.is_some(), id.clone())),
        };
        let (is_new, id) = self.decisions.decide_tool_call(caller, question, purpose, outcome).await??;
        let found = approvals::get(&mut *self.database.connection().await?, &self.keys, &id).await?;
        Ok((is_new, found.ok_or(Error::NotFound("approval", id))?.into()))
    }
}
