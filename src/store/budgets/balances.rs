//! Reads the ledger together with its backlog.

use chrono::{DateTime, Utc};
use diesel::{
    Queryable,
    sql_types::{BigInt, Integer, Numeric, Text, Timestamptz},
};
use diesel_async::RunQueryDsl;
use itertools::Itertools;
use rust_decimal::Decimal;
use serde::Serialize;
use utoipa::ToSchema;

use super::{
    accounts::{ALL_ACCOUNTS, entries_in},
    reservations::LIFETIME,
};
use crate::{
    base::values::{Money, Name},
    policy::spending::{Account, Balance, Calendar, Span, Spender, Usage},
    store::{
        Connection, Result,
        db::{
            paging::{Keyed, Seek, Slice},
            statement::{Statement, statement},
            unnest::{Unnest, unnest},
        },
        telemetry::rollups,
    },
};

type UsageSql = (BigInt, BigInt, Numeric, BigInt);
const SUMS: &str = "sum(requests)::bigint AS requests, sum(tokens)::bigint AS tokens, sum(cost) AS cost, sum(unpriced_calls)::bigint AS unpriced_calls";
const IN_RANGE: &str = "e.book = batch.book AND e.start >= since AND e.start < until";

/// A stretch of one book, and the number of the sum that it is part of.
type Range = (i32, &'static str, rollups::Range);

/// Whole days where they fit, and quarters around them.
fn ranges_of(part: i32, span: Span) -> impl Iterator<Item = Range> {
    let (days, [before, after]) = rollups::Span::Day.split((span.start, span.end));
    [(part, "day", days), (part, "quarter", before), (part, "quarter", after)]
        .into_iter()
        .filter(|(.., it)| it.0 < it.1)
}

fn bound<'a>(ranges: &[Range]) -> Unnest<'a> {
    unnest!(ranges, |(part, book, range)| { part: *part, book: *book, since: range.0, until: range.1 })
}

/// The entries of `accounts` that wait in the backlog.
fn waiting(accounts: &str) -> String {
    entries_in(&format!("ledger_backlog WHERE accounts && {accounts}"))
}

/// In the order of `accounts`.
pub async fn balances(
    connection: &mut Connection,
    accounts: &[Account],
    calendar: Calendar,
    now: DateTime<Utc>,
) -> Result<Vec<Balance>> {
    // Another replica's clock may be ahead.
    let open = (now - LIFETIME, now + LIFETIME);
    let used = ranges_of(0, calendar.day).chain(ranges_of(1, calendar.month));
    let ranges = used.chain([(2, "reserved", open), (3, "released", open)]).collect_vec();
    let sums = bound(&ranges).then(&format!(
        ", wanted (spender, id, number) AS (SELECT * FROM unnest($5, $6) WITH ORDINALITY)
         SELECT number::int - 1, part, sums.* FROM wanted, batch, LATERAL (
             SELECT {SUMS} FROM ledger e WHERE e.spender = wanted.spender AND e.id = wanted.id AND {IN_RANGE} HAVING count(*) > 0
         ) sums
         UNION ALL SELECT number::int - 1, part, requests, tokens, cost, unpriced_calls
         FROM ({}) e JOIN wanted USING (spender, id) JOIN batch ON {IN_RANGE}",
        waiting("ARRAY(SELECT spender || ':' || id FROM wanted)")
    ));
    let (spenders, ids): (Vec<_>, Vec<_>) = accounts.iter().map(|(spender, id)| (*spender, id)).unzip();
    let sums: Statement<(Integer, Integer, UsageSql)> = sums.bind(spenders).bind(ids).prepared().rows();
    let mut parts = vec![[Usage::default(); 4]; accounts.len()];
    for (account, part, (requests, tokens, cost, unpriced_calls)) in sums.load::<(i32, i32, _)>(connection).await? {
        parts[account as usize][part as usize] += Usage { requests, tokens, cost, unpriced_calls };
    }
    let balance =
        |[day, month, reserved, released]: [Usage; 4]| Balance { used: [day, month], reserved: reserved - released };
    Ok(parts.into_iter().map(balance).collect())
}

/// Those that have spent or reserved anything in the month. Some more may come along.
pub async fn active_accounts(connection: &mut Connection, month: Span) -> Result<Vec<Account>> {
    let active = statement(format!(
        "SELECT spender, id FROM ledger
         WHERE {ALL_ACCOUNTS} AND book IN ('day', 'reserved') AND spender IN ('actor', 'group', 'configuration') AND start >= $1 - interval '24 hours'
         UNION SELECT spender, id FROM ({}) waiting",
        entries_in("ledger_backlog")
    ));
    Ok(active.bind(month.start).rows::<(Text, Text)>().load(connection).await?)
}

/// What one actor, group or configuration has spent.
#[derive(Queryable, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Spent {
    key: Name,
    requests: i64,
    tokens: i64,
    cost: Money,
    /// Calls whose cost is unknown, and so not in `cost`.
    unpriced_calls: i64,
}

impl Keyed for Spent {
    /// The cost as text, which keeps every digit.
    type Key = (String, Name);

    fn key(&self) -> Self::Key {
        (self.cost.to_string(), self.key.clone())
    }
}

/// The dearest first.
pub async fn spend(
    connection: &mut Connection,
    spender: Spender,
    month: Span,
    page: &Seek<(String, Name)>,
) -> Result<Slice<Spent>> {
    let spend = bound(&ranges_of(0, month).collect_vec()).then(&format!(
        "SELECT * FROM (
             SELECT id, {SUMS} FROM (
                 SELECT e.* FROM batch, LATERAL (SELECT * FROM ledger e WHERE {ALL_ACCOUNTS} AND spender = $5 AND {IN_RANGE} OFFSET 0) e
                 UNION ALL SELECT e.* FROM ({}) e JOIN batch ON spender = $5 AND {IN_RANGE}
             ) entries GROUP BY id
         ) spent WHERE $7 IS NULL OR (-cost, id) > (-$6, $7) ORDER BY -cost, id LIMIT $8",
        entries_in("ledger_backlog")
    ));
    let (cost, id) =
        page.after.as_ref().map(|(cost, id)| (Money(cost.parse::<Decimal>().unwrap_or_default()), id)).unzip();
    let spend = spend.bind(spender).bind(cost).bind(id).bind(page.rows_to_fetch());
    Ok(Slice::of(spend.rows::<(Text, BigInt, BigInt, Numeric, BigInt)>().load(connection).await?, page.limit))
}

/// What one person used in a quarter of an hour.
#[derive(Queryable, Serialize, ToSchema)]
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
    let entries = statement(format!(
        "SELECT start, {SUMS} FROM (SELECT * FROM ledger UNION ALL {}) entries
         WHERE spender = 'actor' AND id = $1 AND book = 'quarter' GROUP BY start ORDER BY start",
        waiting("ARRAY['actor:' || $1]")
    ));
    Ok(entries.bind(actor).rows::<(Timestamptz, BigInt, BigInt, Numeric, BigInt)>().load(connection).await?)
}
