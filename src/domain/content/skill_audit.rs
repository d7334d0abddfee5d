//! The append-only log of what happened to skills.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use validator::Validate;

use super::StoredContent;
use crate::{
    base::{
        values::{Name, Timestamp},
        vocabulary::{PrivacyLevel, TrustLevel},
    },
    domain::{
        paging::{Keyed, TimeAndId, list_filter},
        record::{OccurredAt, RecordId, reported},
    },
    policy::privacy::Content,
};

#[derive(Debug, Deserialize, ToSchema, Validate)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schema(examples(json!({"event": "enabled", "skill": "house-style", "trustLevel": "first_party", "actor": "u-1"})))]
pub struct SkillAuditReport {
    #[serde(default)]
    pub id: RecordId,
    #[serde(default)]
    pub occurred_at: OccurredAt,
    pub event: Name,
    pub skill: Name,
    pub trust_level: Option<TrustLevel>,
    pub checksum: Option<Name>,
    pub actor: Option<Name>,
    pub details: Option<Content>,
}

reported!(SkillAuditReport);

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct SkillAuditEntry {
    pub id: Name,
    pub occurred_at: DateTime<Utc>,
    pub event: Name,
    pub skill: Name,
    pub trust_level: Option<TrustLevel>,
    pub checksum: Option<Name>,
    pub actor: Option<Name>,
    pub privacy_level: PrivacyLevel,
    /// The size in bytes of the details as they arrived, whether or not they were stored.
    pub details_bytes: Option<i32>,
    /// The details. Null if they were dropped, or if the token lacks the `content` scope.
    pub details: Option<StoredContent>,
}

impl Keyed for SkillAuditEntry {
    type Key = TimeAndId;

    fn key(&self) -> TimeAndId {
        (Timestamp(self.occurred_at), self.id.clone())
    }
}

list_filter!(SkillAuditFilter { skill: Name, event: Name, actor: Name });
