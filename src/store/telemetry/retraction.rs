//! Takes a call back out of telemetry and the ledger, because a better report of it has come.

use chrono::{DateTime, Utc};
use diesel::sql_types::{BigInt, Nullable, Numeric, Text, Timestamptz};
use diesel_async::RunQueryDsl;

use super::calls::CALL_SUMS;
use crate::{
    base::values::{Money, Name},
    store::{
        Database, Result,
        budgets::{AS_ARRAY, Accounts, CHARGED_TOKENS, RECEIPT},
        db::unnest::unnest,
    },
};

type Charge = (DateTime<Utc>, Option<Name>, Option<Name>, i64, Option<Money>);

/// Leaves the calls of other configurations than `within`. `accounts_of` gets a configuration and an actor.
pub async fn retract(
    database: &Database,
    calls: &[(DateTime<Utc>, &Name)],
    within: Option<&[Name]>,
    accounts_of: impl Fn(Option<&Name>, Option<&Name>) -> Accounts,
) -> Result<()> {
    let mut transaction = database.transaction().await?;
    let delete = unnest!(calls, |&(time, id)| { occurred_at: time, id: id }).then(&format!(
        ", gone AS (
             DELETE FROM calls WHERE occurred_at = ANY ($1) AND (occurred_at, id) IN (SELECT occurred_at, id FROM batch)
                 AND coalesce(configuration = ANY ($3), true) RETURNING *
         ), noted AS ({}), receipts AS (
             DELETE FROM ledger_receipts WHERE (occurred_at, receipt) IN (SELECT {RECEIPT} FROM gone) RETURNING occurred_at, receipt
         ) SELECT occurred_at, configuration, actor, {CHARGED_TOKENS}, cost FROM gone WHERE ({RECEIPT}) IN (SELECT * FROM receipts)",
        CALL_SUMS.noting(-1, "gone")
    ));
    let charges: Vec<Charge> = (delete.bind(within.map(<[Name]>::to_vec)))
        .rows::<(Timestamptz, Nullable<Text>, Nullable<Text>, BigInt, Nullable<Numeric>)>()
        .load(&mut *transaction)
        .await?;
    let refunds = unnest!(charges, |(time, configuration, actor, tokens, cost)| {
        occurred_at: *time, accounts: accounts_of(configuration.as_ref(), actor.as_ref()), tokens: *tokens, cost: *cost,
    });
    let refund = refunds.then(&format!(
        "INSERT INTO ledger_backlog (weight, is_release, occurred_at, accounts, tokens, cost)
         SELECT -1, false, occurred_at, {AS_ARRAY}, tokens, cost FROM batch"
    ));
    refund.execute(&mut *transaction).await?;
    transaction.commit().await
}
