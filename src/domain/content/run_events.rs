//! The events of a run, which are its steps.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use validator::Validate;

use super::StoredContent;
use crate::{
    base::{
        values::{Count, Name, Timestamp},
        vocabulary::{PrivacyLevel, vocabulary},
    },
    domain::{
        paging::{Keyed, TimeAndSequence},
        record::{OccurredAt, RecordId, reported},
    },
    policy::privacy::Content,
};

vocabulary! {
    RunEventKind { Request, Response, Tool, Approval, Input }
}

#[derive(Debug, Clone, Deserialize, ToSchema, Validate)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schema(examples(json!({"kind": "request", "provider": "on-prem", "round": 1, "content": {"prompt": "Summarise page 12"}})))]
pub struct RunEventReport {
    #[serde(default)]
    pub id: RecordId,
    #[serde(default)]
    pub occurred_at: OccurredAt,
    pub kind: RunEventKind,
    /// The provider that took part. A request or a response needs it if the configuration can reach more than one
    /// provider.
    pub provider: Option<Name>,
    pub model: Option<Name>,
    pub tool: Option<Name>,
    pub tool_call_id: Option<Name>,
    pub actor: Option<Name>,
    pub approved: Option<bool>,
    pub round: Option<Count>,
    pub duration_ms: Option<Count>,
    pub input_tokens: Option<Count>,
    pub output_tokens: Option<Count>,
    pub content: Option<Content>,
}

reported!(RunEventReport);

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunEvent {
    #[serde(skip)]
    pub seq: i64,
    pub id: Name,
    pub occurred_at: DateTime<Utc>,
    pub kind: RunEventKind,
    pub provider: Option<Name>,
    pub model: Option<Name>,
    pub tool: Option<Name>,
    pub tool_call_id: Option<Name>,
    pub actor: Option<Name>,
    pub approved: Option<bool>,
    pub round: Option<Count>,
    pub duration_ms: Option<Count>,
    pub input_tokens: Option<Count>,
    pub output_tokens: Option<Count>,
    /// The privacy level that the event's content is stored at.
    pub privacy_level: PrivacyLevel,
    /// The size in bytes of the content as it arrived, whether or not it was stored.
    pub content_bytes: Option<i32>,
    pub content: Option<StoredContent>,
}

impl Keyed for RunEvent {
    type Key = TimeAndSequence;

    fn key(&self) -> TimeAndSequence {
        (Timestamp(self.occurred_at), self.seq)
    }
}
