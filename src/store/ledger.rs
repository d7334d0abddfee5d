//! What budgets count. It is apart from telemetry, so that neither its window nor its switch resets a budget.

use chrono::{DateTime, DurationRound, TimeDelta, Utc};
use diesel::sql_types::{BigInt, Numeric, Text, Timestamptz};
use diesel_async::{AsyncConnection, RunQueryDsl, SimpleAsyncConnection};
use serde::Serialize;
use utoipa::ToSchema;

use super::{
    Connection, Result,
    calls::CallFact,
    revisions::Subject,
    rollups,
    statement::{Statement, statement},
};
use crate::policy::{
    spending::{Calendar, Span, Spender, Totals, Usage},
    values::{Money, Name},
};

const QUARTER: TimeDelta = TimeDelta::minutes(15);
/// The longest that two months, and the difference between time zones, can be.
const LONGEST_KEPT: TimeDelta = TimeDelta::days(63);

/// Quarters before this count as settled: calls for them are rare, and are announced apart.
pub fn settled_before(now: DateTime<Utc>) -> DateTime<Utc> {
    now.duration_trunc(QUARTER).unwrap_or(now) - QUARTER
}

/// A statement that empties the call backlog into the table `taken`, charges each call that has no
/// receipt yet, and ends with `then`.
pub(super) async fn charging_backlog(connection: &mut Connection, then: &str) -> Result<Statement<'static>> {
    // The planner takes the backlog for empty, as it mostly is, and would join it row by row.
    connection
        .batch_execute("SET LOCAL enable_nestloop = off; SET LOCAL jit = off; SET LOCAL work_mem = '32MB'")
        .await?;
    let charge = statement(format!(
        "WITH taken AS (DELETE FROM call_backlog RETURNING *),
         due AS (
             SELECT DISTINCT ON (occurred_at, receipt) occurred_at, receipt, actor, configuration, cost,
                    coalesce(input_tokens, 0)::bigint + coalesce(output_tokens, 0) AS tokens
             FROM taken WHERE receipt IS NOT NULL AND occurred_at >= $1 AND (actor IS NOT NULL OR configuration IS NOT NULL)
         ),
         receipts AS (INSERT INTO ledger_receipts SELECT occurred_at, receipt FROM due ON CONFLICT DO NOTHING RETURNING *),
         charges AS (SELECT date_bin('15 minutes', occurred_at, 'epoch') AS quarter, * FROM due JOIN receipts USING (occurred_at, receipt)),
         charged AS (
             INSERT INTO ledger
             SELECT quarter, spender, id, count(*), sum(tokens), coalesce(sum(cost), 0), count(*) - count(cost) FROM (
                 SELECT quarter, 'actor' AS spender, actor AS id, tokens, cost FROM charges WHERE actor IS NOT NULL
                 UNION ALL SELECT quarter, 'configuration', configuration, tokens, cost FROM charges WHERE configuration IS NOT NULL
             ) by_spender GROUP BY 1, 2, 3
             ON CONFLICT (quarter, spender, id) DO UPDATE SET
                 requests = ledger.requests + excluded.requests, tokens = ledger.tokens + excluded.tokens,
                 cost = ledger.cost + excluded.cost, unpriced_calls = ledger.unpriced_calls + excluded.unpriced_calls
             RETURNING quarter
         ),
         announced AS (
             UPDATE revisions SET revision = revision + 1
             WHERE (subject = 'ledger' AND EXISTS (SELECT FROM charged))
                OR (subject = 'settledLedger' AND EXISTS (SELECT FROM charged WHERE quarter < $2))
         )
         {then}"
    ));
    // A minute early, for a replica whose clock is ahead and for the time until the commit.
    let now = Utc::now();
    Ok(charge.bind(now - LONGEST_KEPT).bind(settled_before(now + TimeDelta::minutes(1))))
}

type UsageSql = (BigInt, BigInt, Numeric, BigInt);
type UsageRow = (i64, i64, Money, i64);

/// What each spender used today and this month, within `part` of the month.
pub async fn totals(connection: &mut Connection, calendar: Calendar, part: Span) -> Result<Totals> {
    let sums = statement(
        "SELECT spender, id, quarter >= $3 AND quarter < $4, sum(requests)::bigint, sum(tokens)::bigint, sum(cost), sum(unpriced_calls)::bigint
         FROM ledger WHERE quarter >= $1 AND quarter < $2 GROUP BY 1, 2, 3",
    );
    let sums = sums.bind(part.start.max(calendar.month.start)).bind(part.end.min(calendar.month.end));
    let sums =
        sums.bind(calendar.day.start).bind(calendar.day.end).rows::<(Text, Text, diesel::sql_types::Bool, UsageSql)>();
    let mut totals = Totals::default();
    for (spender, id, is_today, row) in sums.load::<(Spender, Name, bool, UsageRow)>(connection).await? {
        let (requests, tokens, cost, unpriced_calls) = row;
        let (usage, [day, month]) =
            (Usage { requests, tokens, cost, unpriced_calls }, totals.entry((spender, id)).or_default());
        *day += if is_today { usage } else { Usage::default() };
        *month += usage;
    }
    Ok(totals)
}

/// What one person used in a quarter of an hour.
#[derive(diesel::Queryable, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct LedgerEntry {
    from: DateTime<Utc>,
    requests: i64,
    tokens: i64,
    cost: Money,
    unpriced_calls: i64,
}

/// At most two months of quarters.
pub async fn entries_of(connection: &mut Connection, actor: &Name) -> Result<Vec<LedgerEntry>> {
    rollups::fold::<CallFact>(connection).await?;
    let entries = statement(
        "SELECT quarter, requests, tokens, cost, unpriced_calls FROM ledger WHERE spender = 'actor' AND id = $1 ORDER BY quarter",
    );
    Ok(entries.bind(actor).rows::<(Timestamptz, BigInt, BigInt, Numeric, BigInt)>().load(connection).await?)
}

pub async fn erase(connection: &mut Connection, actor: &Name) -> Result<i64> {
    connection
        .transaction(async |connection| {
            rollups::fold_in_transaction::<CallFact>(connection).await?;
            let erased = statement("DELETE FROM ledger WHERE spender = 'actor' AND id = $1")
                .bind(actor)
                .execute(connection)
                .await?;
            Subject::SettledLedger.bump(connection).await?;
            Ok(erased as i64)
        })
        .await
}

/// Deletes one batch of what lies before `start`, and says whether there may be more.
pub async fn trim_batch(connection: &mut Connection, start: DateTime<Utc>) -> Result<bool> {
    let mut deleted = 0;
    for (table, time) in [("ledger", "quarter"), ("ledger_receipts", "occurred_at")] {
        let batch = format!(
            "DELETE FROM {table} WHERE ctid = ANY (ARRAY(SELECT ctid FROM {table} WHERE {time} < $1 LIMIT 10000))"
        );
        deleted += statement(batch).bind(start).execute(connection).await?;
    }
    Ok(deleted > 0)
}
