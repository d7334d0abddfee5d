//! Conversations and their messages.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use validator::Validate;

use super::StoredContent;
use crate::{
    base::values::{Name, Timestamp},
    domain::{
        paging::{Keyed, TimeAndId, TimeAndSequence},
        record::{OccurredAt, RecordId, reported},
    },
    policy::privacy::Content,
};

#[derive(Debug, Clone, Deserialize, ToSchema, Validate)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schema(examples(json!({"role": "user", "content": "Where is my order?", "actor": "u-17"})))]
pub struct MessageReport {
    #[serde(default)]
    pub id: RecordId,
    #[serde(default)]
    pub occurred_at: OccurredAt,
    pub role: Name,
    pub actor: Option<Name>,
    #[serde(deserialize_with = "Option::deserialize")]
    #[schema(required)]
    pub content: Option<Content>,
}

reported!(MessageReport);

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Message {
    #[serde(skip)]
    pub seq: i64,
    pub id: Name,
    pub occurred_at: DateTime<Utc>,
    pub role: Name,
    pub actor: Option<Name>,
    pub content: Option<StoredContent>,
}

impl Keyed for Message {
    type Key = TimeAndSequence;

    fn key(&self) -> TimeAndSequence {
        (Timestamp(self.occurred_at), self.seq)
    }
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Conversation {
    pub id: Name,
    pub started_at: DateTime<Utc>,
    pub last_message_at: DateTime<Utc>,
    pub message_count: i64,
    /// The application that the conversation belongs to.
    pub app: Name,
}

impl Keyed for Conversation {
    type Key = TimeAndId;

    fn key(&self) -> TimeAndId {
        (Timestamp(self.started_at), self.id.clone())
    }
}
