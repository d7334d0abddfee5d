//! Governance events, which record what was refused, observed or sent for approval.

use serde::Serialize;
use utoipa::ToSchema;

use crate::{
    base::{
        values::{ContextSource, Label, Name},
        vocabulary::{DataClass, TrustZone},
    },
    domain::{
        paging::list_filter,
        record::{OccurredAt, RecordId, reported},
    },
    policy::{budgets::Limit, gates::EventKind},
};

/// A record of something that was refused, observed or sent for approval. It has no free-text field, so it cannot
/// contain content.
#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct GovernanceEvent {
    pub id: RecordId,
    pub occurred_at: OccurredAt,
    pub decision: EventKind,
    pub reason: Option<Label>,
    pub configuration: Option<Name>,
    pub tool: Option<Name>,
    pub actor: Option<Name>,
    pub provider: Option<Name>,
    pub model: Option<Name>,
    pub run: Option<Name>,
    pub correlation_id: Option<Name>,
    pub data_class: Option<DataClass>,
    pub zone: Option<TrustZone>,
    pub ceiling: Option<DataClass>,
    pub source: Option<ContextSource>,
    pub guardrail: Option<Label>,
    /// Whether the finding was only recorded, so that the call went ahead.
    pub observed_only: bool,
    /// The revision of the catalogue that a live decision was based on.
    pub catalogue_revision: Option<i64>,
    /// The application that asked for the decision or reported the event.
    pub app: Option<Name>,
    /// The rule that blocked the call, or asked for approval.
    pub rule: Option<Name>,
    /// The budget limit that refused the call.
    #[serde(rename = "limit")]
    pub budget_limit: Option<Limit>,
}

reported!(GovernanceEvent);

list_filter!(EventFilter {
    decision: EventKind,
    reason: Label,
    configuration: Name,
    tool: Name,
    actor: Name,
    provider: Name,
    model: Name,
    run: Name,
    correlation_id: Name,
    data_class: DataClass,
    zone: TrustZone,
    ceiling: DataClass,
    source: ContextSource,
    guardrail: Label,
    observed_only: bool,
    rule: Name,
});
