//! The append-only trail of what happened to skills.

use chrono::{DateTime, Utc};
use diesel::{BoolExpressionMethods, ExpressionMethods, QueryDsl, Queryable, Selectable, SelectableHelper};
use diesel_async::RunQueryDsl;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use validator::Validate;

use super::cleared::{Cleared, in_statements};
use crate::{
    base::{
        values::{Name, Timestamp},
        vocabulary::{PrivacyLevel, TrustLevel},
    },
    policy::privacy::Content,
    store::{
        Connection, Database, Result,
        db::{
            paging::{Keyed, Period, Seek, Slice, TimeAndId, content_page, filter, octet_length, seek},
            record::{OccurredAt, RecordId, reported},
            schema::skill_audit,
            unnest::unnest,
        },
        privacy::encryption::{Keyring, SKILL_AUDIT, Sealer, StoredContent},
    },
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

#[derive(Queryable, Selectable, Serialize, ToSchema)]
#[diesel(table_name = skill_audit)]
#[serde(rename_all = "camelCase")]
pub struct SkillAuditEntry {
    id: Name,
    occurred_at: DateTime<Utc>,
    event: Name,
    skill: Name,
    trust_level: Option<TrustLevel>,
    checksum: Option<Name>,
    pub actor: Option<Name>,
    privacy_level: PrivacyLevel,
    /// The size of the details as they arrived, stored or not.
    details_bytes: Option<i32>,
    /// Null if they were dropped, or the token lacks the `content` scope.
    pub details: Option<StoredContent>,
}

impl Keyed for SkillAuditEntry {
    type Key = TimeAndId;

    fn key(&self) -> TimeAndId {
        (Timestamp(self.occurred_at), self.id.clone())
    }
}

filter!(SkillAuditFilter for skill_audit { skill: Name, event: Name, actor: Name });

/// Says how many were new. Must run in a transaction.
pub async fn insert(
    connection: &mut Connection,
    sealer: &Sealer,
    entries: &[Cleared<SkillAuditReport>],
) -> Result<usize> {
    let mut added = 0;
    for entries in in_statements(entries) {
        let insert = unnest!(entries, |Cleared { record, content, level }| {
            id: &record.id,
            occurred_at: record.occurred_at,
            event: &record.event,
            skill: &record.skill,
            trust_level: record.trust_level,
            checksum: record.checksum.as_ref(),
            actor: record.actor.as_ref(),
            privacy_level: level,
            details_bytes: content.original_bytes(),
            details: sealer.seal(SKILL_AUDIT.at(*record.occurred_at, &record.id), content.json()),
        });
        added += insert.insert_into("skill_audit", "ON CONFLICT DO NOTHING").execute(connection).await?;
    }
    Ok(added)
}

pub async fn list(
    database: &Database,
    keys: &Keyring,
    filter: &SkillAuditFilter,
    period: Period,
    page: &Seek<TimeAndId>,
) -> Result<Slice<SkillAuditEntry>> {
    let query = || seek!(filter.query(period), page, newest_first(skill_audit::occurred_at, skill_audit::id));
    let snapshot = &mut database.snapshot().await?;
    let page = content_page!(snapshot, query(), octet_length(skill_audit::details), SkillAuditEntry, page);
    keys.open_page(page, None, |row| (SKILL_AUDIT.at(row.occurred_at, &row.id), &mut row.details))
}
