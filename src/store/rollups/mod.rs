//! Sums by hour and by day, so that a report does not slow down as rows grow.
//!
//! The statement that inserts or deletes a log's rows also notes them in a backlog. Folding moves
//! the backlog into the sums, many commits' worth at a time, and a report folds before it reads.

mod histogram;
mod report;
mod tally;

use std::pin::pin;

use chrono::{DateTime, DurationRound, NaiveDate, TimeDelta, Utc};
use compact_str::CompactString;
use diesel::{
    deserialize::FromSqlRow,
    pg::Pg,
    sql_types::{BigInt, Bool, Text, Timestamptz},
};
use diesel_async::{AsyncConnection, RunQueryDsl, SimpleAsyncConnection};
use foldhash::HashMap;
use futures_util::TryStreamExt;
use itertools::Itertools;

pub use report::{Grouping, Totals, report};
pub use tally::Tally;
use tally::TallySql;

use super::{
    Connection, Result,
    locks::Lock,
    partitions::{LogTable, end_of, start_of},
    statement::{Statement, statement, unnest},
};
use crate::policy::vocabulary::vocabulary;

vocabulary! {
    /// What sums are kept by. One at a time, since all combinations would be nearly as many as the rows.
    Dimension {
        AllCalls,
        Provider,
        Model,
        Shape,
        /// Configuration and operation.
        Route,
        Decision,
        /// The reason of a tool denial.
        Denial,
        /// Configuration and tool, of denials for the trust zone.
        ToolZone,
        /// Configuration and tool, of all other events.
        ToolOther,
        /// Configuration and source, of input context above the ceiling.
        ContextZone,
    }
}

vocabulary! {
    Span { Hour, Day }
}

impl Span {
    fn length(self) -> TimeDelta {
        match self {
            Self::Hour => TimeDelta::hours(1),
            Self::Day => TimeDelta::days(1),
        }
    }

    fn floor(self, time: DateTime<Utc>) -> DateTime<Utc> {
        time.duration_trunc(self.length()).unwrap_or(time)
    }

    fn ceil(self, time: DateTime<Utc>) -> DateTime<Utc> {
        time.duration_round_up(self.length()).unwrap_or(time)
    }
}

/// What the rollups need of a row, with a weight: 1 for a row that came, -1 for one that went.
pub trait Fact: FromSqlRow<Self::Sql, Pg> + Send + Sized + 'static {
    const TABLE: LogTable;
    const BACKLOG: &str;
    /// The backlog's columns after the weight, as selected from the log.
    const FROM_ROW: &str;
    /// The first of them counts every row once.
    const DIMENSIONS: &[Dimension];

    type Sql: 'static;

    fn occurred_at(&self) -> DateTime<Utc>;

    /// The key and subkey that it counts under, if it counts in this dimension.
    fn keys(&self, dimension: Dimension) -> Option<(&str, &str)>;

    fn add_to(&self, tally: &mut Tally);

    /// Empties the backlog into `tallies`, and says how many rows it had.
    fn drain_backlog(connection: &mut Connection, tallies: &mut Tallies) -> impl Future<Output = Result<usize>> + Send;
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Cell {
    dimension: Dimension,
    span: Span,
    start: DateTime<Utc>,
    key: CompactString,
    subkey: CompactString,
}

/// The changes that one fold makes to the hours.
#[derive(Default)]
pub struct Tallies(HashMap<Cell, Tally>);

impl Tallies {
    pub(super) fn count<F: Fact>(&mut self, fact: &F) {
        let start = Span::Hour.floor(fact.occurred_at());
        for &dimension in F::DIMENSIONS {
            if let Some((key, subkey)) = fact.keys(dimension) {
                let cell = Cell { dimension, span: Span::Hour, start, key: key.into(), subkey: subkey.into() };
                fact.add_to(self.0.entry(cell).or_default());
            }
        }
    }

    fn with_days(self) -> impl Iterator<Item = (Cell, Tally)> {
        let mut days = HashMap::<Cell, Tally>::default();
        for (cell, tally) in &self.0 {
            days.entry(Cell { span: Span::Day, start: Span::Day.floor(cell.start), ..cell.clone() })
                .or_default()
                .merge(tally);
        }
        self.0.into_iter().chain(days)
    }
}

pub(super) async fn for_each_fact<F: Fact>(
    connection: &mut Connection,
    query: Statement<'_>,
    mut visit: impl FnMut(F) + Send,
) -> Result<usize> {
    let mut rows = pin!(diesel_async::AsyncConnectionCore::load(connection, query.rows::<F::Sql>()).await?);
    let mut count = 0;
    while let Some(row) = rows.try_next().await? {
        visit(F::build_from_row(&row).map_err(diesel::result::Error::DeserializationError)?);
        count += 1;
    }
    Ok(count)
}

/// Brings the rollups up to date with all that is committed, and says how many rows that took.
pub async fn fold<F: Fact>(connection: &mut Connection) -> Result<usize> {
    let is_due = statement(format!("SELECT EXISTS (SELECT FROM {})", F::BACKLOG)).rows::<Bool>();
    if !is_due.get_result::<bool>(connection).await? {
        return Ok(0);
    }
    connection.transaction(async |connection| fold_in_transaction::<F>(connection).await).await
}

pub(super) async fn fold_in_transaction<F: Fact>(connection: &mut Connection) -> Result<usize> {
    Lock::Rollups(F::TABLE).take(connection).await?;
    let mut tallies = Tallies::default();
    let rows = F::drain_backlog(connection, &mut tallies).await?;
    let mut changes = tallies.with_days().peekable();
    while changes.peek().is_some() {
        apply(connection, changes.by_ref().take(5_000).collect()).await?;
    }
    Ok(rows)
}

/// Histograms cannot be added in SQL, so the stored sums are taken out, added to here, and put back.
async fn apply(connection: &mut Connection, mut changes: HashMap<Cell, Tally>) -> Result<()> {
    let cells = changes.keys().collect_vec();
    let taken = unnest!(
        cells,
        |cell| { dimension: cell.dimension, span: cell.span, start: cell.start, key: &*cell.key, subkey: &*cell.subkey },
        "DELETE FROM rollups WHERE ctid = ANY (ARRAY(
             SELECT (SELECT ctid FROM rollups r WHERE (r.dimension, r.span, r.start, r.key, r.subkey) = (b.dimension, b.span, b.start, b.key, b.subkey))
             FROM batch b
         )) RETURNING *"
    );
    let stored: Vec<(Dimension, Span, DateTime<Utc>, String, String, Tally)> =
        taken.rows::<(Text, Text, Timestamptz, Text, Text, TallySql)>().load(connection).await?;
    for (dimension, span, start, key, subkey, tally) in stored {
        changes
            .entry(Cell { dimension, span, start, key: key.into(), subkey: subkey.into() })
            .or_default()
            .merge(&tally);
    }
    let kept = changes
        .iter()
        .filter(|(_, tally)| tally.count != 0)
        .map(|(cell, tally)| (cell, tally, tally.latencies.to_bytes()))
        .collect_vec();
    let put_back = unnest!(kept, |(cell, tally, latencies)| {
        dimension: cell.dimension,
        span: cell.span,
        start: cell.start,
        key: &*cell.key,
        subkey: &*cell.subkey,
        count: tally.count,
        flagged: tally.flagged,
        input_tokens: tally.input_tokens,
        output_tokens: tally.output_tokens,
        cost: tally.cost,
        priced: tally.priced,
        latency_ms: tally.latency_ms,
        latencies: &latencies[..],
        last_at: tally.last_at,
    }, "INSERT INTO rollups SELECT * FROM batch");
    put_back.execute(connection).await?;
    Ok(())
}

/// Takes a whole day out of the sums, and says how many rows they counted. The caller holds the
/// rollups' lock, and keeps writers away from that day.
pub(super) async fn forget_day<F: Fact>(connection: &mut Connection, day: NaiveDate) -> Result<i64> {
    // A call that waits in the backlog stays there without weight, for the ledger to charge.
    let forget = statement(format!(
        "WITH sums AS (
             DELETE FROM rollups WHERE dimension = ANY ($3) AND span IN ('hour', 'day') AND start >= $1 AND start < $2
             RETURNING dimension, span, count
         ), unweighted AS (UPDATE {backlog} SET weight = 0 WHERE occurred_at >= $1 AND occurred_at < $2)
         SELECT ((SELECT coalesce(sum(count), 0) FROM sums WHERE dimension = $3[1] AND span = 'day')
               + (SELECT coalesce(sum(weight), 0) FROM {backlog} WHERE occurred_at >= $1 AND occurred_at < $2))::bigint",
        backlog = F::BACKLOG
    ));
    Ok(forget
        .bind(start_of(day))
        .bind(end_of(day))
        .bind(F::DIMENSIONS.to_vec())
        .rows::<BigInt>()
        .get_result(connection)
        .await?)
}

/// Under load the backlog turns over far more often than autovacuum comes by.
pub async fn vacuum_backlog<F: Fact>(connection: &mut Connection) -> Result<()> {
    Ok(connection.batch_execute(&format!("VACUUM (SKIP_LOCKED) {}", F::BACKLOG)).await?)
}
