//! The legal holds themselves. What they cover is in `held`.

use chrono::{DateTime, Utc};
use diesel::{ExpressionMethods, Insertable, OptionalExtension, QueryDsl, Queryable};
use diesel_async::RunQueryDsl;
use serde::Serialize;
use utoipa::ToSchema;

use super::held::FENCE;
use crate::{
    base::values::{Label, Name},
    store::{
        Connection, Database, Result,
        audit::{self, AuditAction, Author, TargetKind},
        db::{
            paging::{Keyed, Seek, Slice},
            schema::legal_holds::{self, table},
        },
    },
};

/// Exactly one of `actor`, `run` and `conversation` is set.
#[derive(Queryable, Insertable, Serialize, ToSchema)]
#[diesel(table_name = legal_holds)]
#[serde(rename_all = "camelCase")]
pub struct LegalHold {
    pub id: Name,
    pub actor: Option<Name>,
    pub run: Option<Name>,
    pub conversation: Option<Name>,
    pub reason: Label,
    pub placed_at: DateTime<Utc>,
}

impl Keyed for LegalHold {
    type Key = Name;

    fn key(&self) -> Name {
        self.id.clone()
    }
}

impl LegalHold {
    pub fn subjects(&self) -> [&Option<Name>; 3] {
        [&self.actor, &self.run, &self.conversation]
    }

    async fn record(&self, connection: &mut Connection, by: &Author, action: AuditAction) -> Result<()> {
        let entry = by.did(action).to(TargetKind::LegalHold, &self.id).about(self.actor.as_ref());
        audit::record(connection, &[entry]).await
    }
}

/// Waits for the deletions under way; all later ones see it. `None` if its id is that of a hold on something else.
pub async fn place(database: &Database, mut hold: LegalHold, by: &Author) -> Result<Option<LegalHold>> {
    let mut transaction = database.transaction_with(&FENCE.closed()).await?;
    match table.find(&hold.id).get_result::<LegalHold>(&mut *transaction).await.optional()? {
        Some(known) if known.subjects() != hold.subjects() => return Ok(None),
        Some(known) if known.reason == hold.reason => return Ok(Some(known)),
        Some(known) => hold.placed_at = known.placed_at,
        None => {}
    }
    let insert = diesel::insert_into(table).values(&hold).on_conflict(legal_holds::id);
    insert.do_update().set(legal_holds::reason.eq(&hold.reason)).execute(&mut *transaction).await?;
    hold.record(&mut transaction, by, AuditAction::LegalHoldPlaced).await?;
    transaction.commit().await.map(|()| Some(hold))
}

/// False if there is no such hold.
pub async fn lift(database: &Database, id: &Name, by: &Author) -> Result<bool> {
    let mut transaction = database.transaction().await?;
    let lifted = diesel::delete(table.find(id)).get_result::<LegalHold>(&mut *transaction).await.optional()?;
    let Some(hold) = lifted else { return Ok(false) };
    hold.record(&mut transaction, by, AuditAction::LegalHoldLifted).await?;
    transaction.commit().await.map(|()| true)
}

pub async fn get(connection: &mut Connection, id: &Name) -> Result<Option<LegalHold>> {
    Ok(table.find(id).get_result(connection).await.optional()?)
}

pub async fn list(connection: &mut Connection, page: &Seek<Name>) -> Result<Slice<LegalHold>> {
    let behind = table.filter(legal_holds::id.gt(page.after.as_deref().unwrap_or_default()));
    Ok(Slice::of(behind.order(legal_holds::id).limit(page.rows_to_fetch()).load(connection).await?, page.limit))
}
