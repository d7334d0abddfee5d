//! The audit log: who did what, and whom it concerned. It holds no content, and is only appended to.

use chrono::{DateTime, Utc};
use diesel::{BoolExpressionMethods, ExpressionMethods, QueryDsl, Queryable, sql_types::Text};
use diesel_async::RunQueryDsl;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use validator::Validate;

use super::{
    Connection, Result,
    db::{
        columns::stored_as_word,
        paging::{Keyed, Period, Seek, Slice, TimeAndId, seek},
        record::now,
        schema::audit,
        statement::statement,
        unnest::unnest,
    },
    privacy::held::Held,
    retention::purge::delete_in_batches,
};
use crate::base::{
    values::{Name, Timestamp},
    vocabulary::vocabulary,
};

vocabulary! {
    AuditAction {
        TokenCreated = "token.created",
        TokenRevoked = "token.revoked",
        CatalogueChanged = "catalogue.changed",
        SettingsChanged = "settings.changed",
        ContentRead = "content.read",
        ConversationDeleted = "conversation.deleted",
        ActorExported = "actor.exported",
        ActorErased = "actor.erased",
        LegalHoldPlaced = "legalHold.placed",
        LegalHoldLifted = "legalHold.lifted",
        ApprovalDecided = "approval.decided",
        JobStarted = "job.started",
    }
}

vocabulary! {
    /// What an entry's `target` names.
    TargetKind { Token, Revision, Settings, Run, Conversation, Evaluations, SkillAudit, LegalHold, Approval, Job }
}

stored_as_word!(AuditAction, TargetKind);

/// Who did something. All is null for what llmgov noticed by itself.
#[derive(Debug, Clone, Default, Queryable, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Author {
    /// The id of a stored token.
    pub token: Option<Name>,
    /// Its name, or what stood in for a token, such as `LLMGOV_ADMIN_TOKEN`.
    pub token_name: Option<String>,
    /// The person who had signed in, or in whose name the token acted.
    pub actor: Option<Name>,
}

impl Author {
    pub fn named(name: &str) -> Self {
        Self { token_name: Some(name.to_owned()), ..Self::default() }
    }

    pub fn did(&self, action: AuditAction) -> AuditEntry {
        let id = uuid::Uuid::now_v7().into();
        AuditEntry { id, occurred_at: now(), action, by: self.clone(), subject: None, target_kind: None, target: None }
    }
}

#[derive(Queryable, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct AuditEntry {
    id: Name,
    occurred_at: DateTime<Utc>,
    action: AuditAction,
    by: Author,
    /// The person concerned. After their erasure, a pseudonym.
    subject: Option<Name>,
    target_kind: Option<TargetKind>,
    /// The id of what it was done to; of settings, each key with its old and new value.
    target: Option<String>,
}

impl AuditEntry {
    pub fn to(self, kind: TargetKind, target: impl ToString) -> Self {
        Self { target_kind: Some(kind), target: Some(target.to_string()).filter(|it| !it.is_empty()), ..self }
    }

    pub fn about(self, subject: Option<&Name>) -> Self {
        Self { subject: subject.cloned(), ..self }
    }
}

impl Keyed for AuditEntry {
    type Key = TimeAndId;

    fn key(&self) -> TimeAndId {
        (Timestamp(self.occurred_at), self.id.clone())
    }
}

pub async fn record(connection: &mut Connection, entries: &[AuditEntry]) -> Result<()> {
    let batch = unnest!(entries, |it| {
        id: &it.id,
        occurred_at: it.occurred_at,
        action: it.action,
        token: it.by.token.as_ref(),
        token_name: it.by.token_name.as_ref(),
        actor: it.by.actor.as_ref(),
        subject: it.subject.as_ref(),
        target_kind: it.target_kind,
        target: it.target.as_ref(),
    });
    batch.insert_into("audit", "").execute(connection).await?;
    Ok(())
}

/// The SQL for what stands in for an erased person's id. It is the same each time, and says nothing without the id.
pub(super) fn pseudonym_sql(id: &str) -> String {
    format!("(SELECT 'erased-' || left(encode(sha256(convert_to(salt || {id}, 'UTF8')), 'hex'), 32) FROM installation)")
}

pub async fn pseudonym(connection: &mut Connection, actor: &Name) -> Result<Name> {
    Ok(statement(format!("SELECT {}", pseudonym_sql("$1"))).bind(actor).rows::<Text>().get_result(connection).await?)
}

/// The pseudonym of a person who has been erased, so that checking on their erasure does not name them again.
pub async fn name_on_record(connection: &mut Connection, actor: &Name) -> Result<Name> {
    let pseudonym = pseudonym(connection, actor).await?;
    let erasures = audit::table.filter(audit::subject.eq(&pseudonym).and(audit::action.eq(AuditAction::ActorErased)));
    let was_erased = diesel::select(diesel::dsl::exists(erasures)).get_result(connection).await?;
    Ok(if was_erased { pseudonym } else { actor.clone() })
}

#[derive(Debug, Clone, Default, Deserialize, IntoParams, Validate)]
#[into_params(parameter_in = Query)]
pub struct AuditFilter {
    pub action: Option<AuditAction>,
    /// The person concerned. Their id also finds what has become a pseudonym.
    pub subject: Option<Name>,
}

pub async fn list(
    connection: &mut Connection,
    filter: &AuditFilter,
    period: Period,
    page: &Seek<TimeAndId>,
) -> Result<Slice<AuditEntry>> {
    use audit::{action, actor, id, occurred_at, subject, target, target_kind, token, token_name};
    let mut query = audit::table.into_boxed();
    if let Some(since) = period.since {
        query = query.filter(occurred_at.ge(since));
    }
    if let Some(until) = period.until {
        query = query.filter(occurred_at.lt(until));
    }
    if let Some(wanted) = filter.action {
        query = query.filter(action.eq(wanted));
    }
    if let Some(person) = &filter.subject {
        query = query.filter(subject.eq_any([person.clone(), pseudonym(connection, person).await?]));
    }
    let query = seek!(query, page, newest_first(occurred_at, id));
    let entries = query.select((id, occurred_at, action, (token, token_name, actor), subject, target_kind, target));
    Ok(Slice::of(entries.load(connection).await?, page.limit))
}

pub async fn count(connection: &mut Connection, action: AuditAction) -> Result<i64> {
    Ok(audit::table.filter(audit::action.eq(action)).count().get_result(connection).await?)
}

pub async fn delete_older(connection: &mut Connection, cutoff: DateTime<Utc>) -> Result<()> {
    delete_in_batches(connection, "audit", &Held::deletion_from("audit").sparing("occurred_at < $1"), cutoff)
        .await
        .map(drop)
}
