//! Removes superseded calls from telemetry, and refunds them in the ledger.

use chrono::{DateTime, Utc};
use diesel::sql_types::{BigInt, Nullable, Numeric, Text, Timestamptz};
use diesel_async::RunQueryDsl;

use super::calls::CALL_ROLLUP;
use crate::{
    base::values::{Money, Name},
    store::{
        Database, Result,
        budgets::{ACCOUNTS_AS_ARRAY, Accounts, CHARGED_TOKENS, RECEIPT},
        db::{sql::sql, unnest::unnest},
    },
};

/// The time, configuration, actor, tokens and cost that a call was charged with.
type Charge = (DateTime<Utc>, Option<Name>, Option<Name>, i64, Option<Money>);

/// Deletes and refunds `calls`. If `configurations` is given, calls of other configurations are left alone.
/// `accounts_of` returns the accounts of a configuration and an actor.
pub async fn retract(
    database: &Database,
    calls: &[(DateTime<Utc>, &Name)],
    configurations: Option<&[Name]>,
    accounts_of: impl Fn(Option<&Name>, Option<&Name>) -> Accounts,
) -> Result<()> {
    let mut transaction = database.transaction().await?;
    let delete = unnest!(calls, |&(time, id)| { occurred_at: time, id: id }).then(sql!(
        ", deleted AS (
             DELETE FROM calls WHERE occurred_at = ANY ($1) AND (occurred_at, id) IN (SELECT occurred_at, id FROM batch)
                 AND coalesce(configuration = ANY ($3), true) RETURNING *
         ), deltas AS ({insert_deltas}), receipts AS (
             DELETE FROM ledger_receipts WHERE (occurred_at, receipt) IN (SELECT {RECEIPT} FROM deleted) RETURNING occurred_at, receipt
         ) SELECT occurred_at, configuration, actor, {CHARGED_TOKENS}, cost FROM deleted WHERE ({RECEIPT}) IN (SELECT * FROM receipts)",
        RECEIPT, CHARGED_TOKENS, insert_deltas = CALL_ROLLUP.insert_deltas_sql(-1, "deleted")
    ));
    let charges: Vec<Charge> = (delete.bind(configurations.map(<[Name]>::to_vec)))
        .rows::<(Timestamptz, Nullable<Text>, Nullable<Text>, BigInt, Nullable<Numeric>)>()
        .load(&mut *transaction)
        .await?;
    let refunds = unnest!(charges, |(time, configuration, actor, tokens, cost)| {
        occurred_at: *time, accounts: accounts_of(configuration.as_ref(), actor.as_ref()), tokens: *tokens, cost: *cost,
    });
    let refund = refunds.then(sql!(
        "INSERT INTO ledger_backlog (weight, is_release, occurred_at, accounts, tokens, cost)
         SELECT -1, false, occurred_at, {ACCOUNTS_AS_ARRAY}, tokens, cost FROM batch",
        ACCOUNTS_AS_ARRAY
    ));
    refund.execute(&mut *transaction).await?;
    transaction.commit().await
}
