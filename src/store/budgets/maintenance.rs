//! Folds the ledger's backlog, and deletes what is no longer needed.

use chrono::{DateTime, Months, TimeDelta, Utc};
use diesel::sql_types::BigInt;
use diesel_async::RunQueryDsl;

use super::{
    accounts::{ALL_ACCOUNTS, adding, entries_in},
    charges::LONGEST_KEPT,
    reservations::LIFETIME,
};
use crate::{
    base::values::Name,
    store::{
        Connection, Database, Result,
        db::{deltas, locks::Lock, statement::statement},
        privacy::held::Held,
        retention::purge::delete_in_batches,
    },
};

/// Of groups and configurations, which name nobody.
const MONTHS_KEPT: Months = Months::new(25);
/// A day longer than a call is charged, for replicas whose clocks differ.
const RECEIPTS_KEPT: TimeDelta = TimeDelta::days(LONGEST_KEPT.num_days() + 1);

/// Says how many rows the backlog had.
pub async fn fold(connection: &mut Connection) -> Result<usize> {
    deltas::fold(connection, "ledger_backlog", Lock::Ledger, &adding(&entries_in("taken"))).await
}

pub async fn vacuum_backlog(connection: &mut Connection) -> Result<()> {
    deltas::vacuum(connection, "ledger_backlog").await
}

/// Says how many quarters the person had. What their groups and configurations spent stays.
pub async fn erase(database: &Database, actor: &Name) -> Result<i64> {
    fold(&mut *database.connection().await?).await?;
    let mut transaction = database.transaction_under(Lock::Ledger).await?;
    // On its own: a call that is settling one of these must have committed before the backlog is read.
    statement("DELETE FROM reservations WHERE actor = $1").bind(actor).execute(&mut *transaction).await?;
    let erase = statement(
        "WITH waiting AS (
             UPDATE ledger_backlog SET accounts = array_remove(accounts, 'actor:' || $1) WHERE 'actor:' || $1 = ANY (accounts)
         ), gone AS (DELETE FROM ledger WHERE spender = 'actor' AND id = $1 RETURNING book)
         SELECT count(*) FROM gone WHERE book = 'quarter'",
    );
    let quarters = erase.bind(actor).rows::<BigInt>().get_result(&mut *transaction).await?;
    transaction.commit().await.map(|()| quarters)
}

/// `start` is that of last month. Before it, only what sums up whole months of groups and configurations stays.
pub async fn trim(connection: &mut Connection, start: DateTime<Utc>) -> Result<()> {
    // In any time zone, a month begins on its first UTC day or on the day before.
    let is_at_edge = "extract(day FROM start AT TIME ZONE 'UTC' + interval '1 day') <= 2";
    let of_people = &format!("{ALL_ACCOUNTS} AND book IN ('quarter', 'day') AND spender = 'actor' AND start < $1");
    let others = format!("{ALL_ACCOUNTS} AND spender IN ('group', 'configuration')");
    for (condition, before) in [
        (&Held::deletion_from("ledger").sparing(of_people), start),
        (&format!("book = 'quarter' AND {others} AND start < $1 AND NOT {is_at_edge}"), start),
        (&format!("book IN ('quarter', 'day') AND {others} AND start < $1"), start - MONTHS_KEPT + TimeDelta::days(27)),
    ] {
        delete_in_batches(connection, "ledger", condition, before).await?;
    }
    trim_receipts(connection).await
}

/// There is one for each call, so they go by stretches of time, and no key has to pass through a Citus coordinator.
async fn trim_receipts(connection: &mut Connection) -> Result<()> {
    let oldest = "SELECT least($1, min(occurred_at) + interval '10 minutes') FROM ledger_receipts";
    let (trim, before) =
        (format!("DELETE FROM ledger_receipts WHERE occurred_at < ({oldest})"), Utc::now() - RECEIPTS_KEPT);
    while statement(&trim).bind(before).execute(connection).await? > 0 {}
    Ok(())
}

pub async fn trim_reservations(connection: &mut Connection) -> Result<()> {
    let lapsed = Utc::now() - LIFETIME - TimeDelta::minutes(1);
    delete_in_batches(connection, "reservations", "made_at < $1", lapsed).await?;
    let slots = format!(
        "{ALL_ACCOUNTS} AND book IN ('reserved', 'released') AND spender IN ('actor', 'group', 'configuration') AND start < $1"
    );
    delete_in_batches(connection, "ledger", &slots, lapsed).await.map(drop)
}
