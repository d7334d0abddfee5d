//! Places, lifts and reads legal holds. `held` says which rows they cover.

use chrono::{DateTime, Utc};
use diesel::{ExpressionMethods, OptionalExtension, QueryDsl, Queryable, deserialize, pg::Pg};
use diesel_async::RunQueryDsl;

use super::held::HOLDS_BARRIER;
use crate::{
    base::values::{Label, Name},
    domain::{
        audit::{AuditAction, AuditEntry, Author, TargetKind},
        legal_holds::LegalHold,
        paging::{Keyed, Seek, Slice},
    },
    store::{
        Connection, Database, Result, audit,
        db::schema::legal_holds::{self, table},
    },
};

impl Queryable<legal_holds::SqlType, Pg> for LegalHold {
    type Row = (Name, Option<Name>, Option<Name>, Option<Name>, Label, DateTime<Utc>);

    fn build((id, actor, run, conversation, reason, placed_at): Self::Row) -> deserialize::Result<Self> {
        Ok(Self { id, actor, run, conversation, reason, placed_at })
    }
}

impl Keyed for LegalHold {
    type Key = Name;

    fn key(&self) -> Name {
        self.id.clone()
    }
}

fn audit_entry(hold: &LegalHold, by: &Author, action: AuditAction, now: DateTime<Utc>) -> AuditEntry {
    by.did(action, now).to(TargetKind::LegalHold, &hold.id).about(hold.actor.as_ref())
}

/// Places a hold, or updates its reason. It waits for the deletions in progress, and all later ones see the hold.
/// Returns `None` if a hold on something else already has the id.
pub async fn place(
    database: &Database,
    mut hold: LegalHold,
    by: &Author,
    now: DateTime<Utc>,
) -> Result<Option<LegalHold>> {
    let mut transaction = database.transaction_with(&HOLDS_BARRIER.close_statement()).await?;
    match get(&mut transaction, &hold.id).await? {
        Some(stored) if stored.subjects() != hold.subjects() => return Ok(None),
        Some(stored) if stored.reason == hold.reason => return Ok(Some(stored)),
        Some(stored) => hold.placed_at = stored.placed_at,
        None => {}
    }
    let row = (
        legal_holds::id.eq(&hold.id),
        legal_holds::actor.eq(&hold.actor),
        legal_holds::run.eq(&hold.run),
        legal_holds::conversation.eq(&hold.conversation),
        legal_holds::reason.eq(&hold.reason),
        legal_holds::placed_at.eq(hold.placed_at),
    );
    let insert = diesel::insert_into(table).values(row).on_conflict(legal_holds::id);
    insert.do_update().set(legal_holds::reason.eq(&hold.reason)).execute(&mut *transaction).await?;
    audit::record(&mut transaction, &[audit_entry(&hold, by, AuditAction::LegalHoldPlaced, now)]).await?;
    transaction.commit().await?;
    Ok(Some(hold))
}

/// Returns false if there is no such hold.
pub async fn lift(database: &Database, id: &Name, by: &Author, now: DateTime<Utc>) -> Result<bool> {
    let mut transaction = database.transaction().await?;
    let lifted = diesel::delete(table.find(id)).get_result::<LegalHold>(&mut *transaction).await.optional()?;
    let Some(hold) = lifted else { return Ok(false) };
    audit::record(&mut transaction, &[audit_entry(&hold, by, AuditAction::LegalHoldLifted, now)]).await?;
    transaction.commit().await?;
    Ok(true)
}

pub async fn get(connection: &mut Connection, id: &Name) -> Result<Option<LegalHold>> {
    Ok(table.find(id).get_result(connection).await.optional()?)
}

pub async fn list(connection: &mut Connection, page: &Seek<Name>) -> Result<Slice<LegalHold>> {
    let after_cursor = table.filter(legal_holds::id.gt(page.after.as_deref().unwrap_or_default()));
    let rows = after_cursor.order(legal_holds::id).limit(page.rows_to_fetch()).load(connection).await?;
    Ok(Slice::of(rows, page.limit))
}
