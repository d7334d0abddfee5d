//! Counts and takes what the places have of one person. Each batch commits on its own, and all can be repeated.

use diesel::sql_types::Bool;
use diesel_async::RunQueryDsl;

use super::{
    place::{Erased, Parent, Place, Taking},
    places::PLACES,
};
use crate::{
    base::values::Name,
    store::{
        Connection, Database, Result, StoreError, budgets,
        db::{connection::keep_alive, paging::Period, statement::statement},
        privacy::held::{Held, any_hold},
        retention::purge::{self, Batches, Change, Pace, ROWS_A_BATCH, change_in_batches, delete_from_day, some_rows},
    },
};

/// Work that was under way, such as a decision on their approval, can name the person again behind a pass.
const MOST_PASSES: usize = 3;

impl Place {
    async fn count(&self, connection: &mut Connection, condition: &str, actor: &Name) -> Result<i64> {
        match self.taking {
            Taking::Log(sums) => purge::count_in_log(connection, sums, Period::default(), condition, actor).await,
            _ => purge::count_rows(connection, self.table, condition, actor).await,
        }
    }

    async fn take(&self, database: &Database, actor: &Name) -> Result<i64> {
        let (due, mut taken) = (self.held().sparing(&self.theirs), 0);
        match &self.taking {
            Taking::Rows(change) => {
                taken = change_in_batches(&mut *database.connection().await?, self.table, change, &due, actor).await?;
            }
            Taking::Within { parent, rows } => {
                taken = self.take_within(&mut *database.connection().await?, parent, rows, actor).await?;
            }
            Taking::Log(sums) => {
                let days = sums.log.days(&mut *database.connection().await?, Period::default()).await?;
                for day in days {
                    sums.restate_last_seen(database, day, &due, actor).await?;
                    let connection = &mut database.connection().await?;
                    delete_from_day(connection, sums, day, &due, actor, &mut Pace::default(), &mut |rows| {
                        taken += rows
                    })
                    .await?;
                }
            }
            Taking::Ledger => taken = unless_held(database, actor, budgets::erase(database, actor)).await?.unwrap_or(0),
            Taking::UserRecord => {}
        }
        Ok(taken)
    }

    async fn take_within(
        &self,
        connection: &mut Connection,
        parent: &Parent,
        rows: &Change,
        actor: &Name,
    ) -> Result<i64> {
        let (Parent { table, key, reference, children, change }, mut taken) = (parent, 0);
        let parents = |condition: String| format!("SELECT {reference} FROM {} WHERE {condition}", self.table);
        // A parent changes with all of the person's rows in it, so one held row keeps them all.
        let is_due = format!(
            "{key} IN ({}) AND {key} NOT IN ({})",
            parents(self.theirs.clone()),
            parents(self.held().among(&self.theirs))
        );
        let next = format!(
            "WITH parents AS ({} WHERE {} RETURNING {key}) {} WHERE {reference} = ANY (ARRAY(SELECT {key} FROM parents)) AND {children}",
            change.of(table),
            some_rows(connection, table, &is_due, &format!("LIMIT {ROWS_A_BATCH}")).await?,
            rows.of(self.table),
        );
        let due = format!("{table} WHERE {is_due}");
        Batches { next, due }.finish(connection, actor, &mut Pace::default(), &mut |rows| taken += rows).await?;
        Ok(taken)
    }

    fn tally(&self, erased: &mut Erased, rows: i64) {
        if let Some(count) = (self.tally)(erased) {
            *count += rows;
        }
    }
}

/// What an erasure would take.
pub async fn count(connection: &mut Connection, actor: &Name) -> Result<Erased> {
    budgets::fold(connection).await?;
    let mut found = Erased::default();
    for place in PLACES.iter() {
        place.tally(&mut found, place.count(connection, &place.theirs, actor).await?);
    }
    Ok(found)
}

/// Takes all that no hold covers, but for the user record, and adds it to `erased`.
pub async fn erase(database: &Database, actor: &Name, erased: &mut Erased) -> Result<()> {
    for _ in 0..MOST_PASSES {
        let mut has_taken = false;
        for place in PLACES.iter() {
            let rows = place.take(database, actor).await?;
            place.tally(erased, rows);
            has_taken |= rows > 0;
        }
        if !has_taken {
            break;
        }
    }
    Ok(())
}

/// Whether a hold covers the person, or anything that their erasure would take.
pub async fn is_held(connection: &mut Connection, actor: &Name) -> Result<bool> {
    if !any_hold(connection).await? {
        return Ok(false);
    }
    for place in PLACES.iter() {
        if place.count(connection, &place.held().among(&place.theirs), actor).await? > 0 {
            return Ok(true);
        }
    }
    has_own_hold(connection, actor).await
}

async fn has_own_hold(connection: &mut Connection, actor: &Name) -> Result<bool> {
    let is_held = statement(format!("SELECT {}", Held::person().among("true")));
    Ok(is_held.bind(actor).rows::<Bool>().get_result(connection).await?)
}

/// For `work` that knows nothing of holds: it is done only if the person has none, and none is placed meanwhile.
pub async fn unless_held<T, E: From<StoreError>>(
    database: &Database,
    actor: &Name,
    work: impl Future<Output = Result<T, E>>,
) -> Result<Option<T>, E> {
    let mut transaction = database.transaction().await?;
    if has_own_hold(&mut transaction, actor).await? {
        return Ok(None);
    }
    let outcome = keep_alive(&mut transaction, work).await??;
    transaction.commit().await?;
    Ok(Some(outcome))
}
