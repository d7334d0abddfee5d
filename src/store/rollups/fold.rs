//! Changes the stored sums. Whoever does holds the lock of the log's rollups.

use chrono::{DateTime, NaiveDate, Utc};
use compact_str::CompactString;
use diesel::sql_types::{BigInt, Binary, Bool, Text, Timestamptz};
use diesel_async::{AsyncConnection, RunQueryDsl, SimpleAsyncConnection};
use foldhash::HashMap;
use itertools::Itertools;

use super::{Dimension, Fact, Span, for_each_fact, tally::Subtallies};
use crate::store::{
    Connection, Result,
    locks::Lock,
    partitions::{end_of, start_of},
    statement::{Statement, statement, unnest},
};

const CELLS_A_STATEMENT: usize = 2_000;

/// The key of a stored row.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Cell {
    dimension: Dimension,
    span: Span,
    start: DateTime<Utc>,
    key: CompactString,
}

/// Facts summed by hour, on their way into the rollups.
#[derive(Default)]
pub struct Tallies(HashMap<Cell, Subtallies>);

impl Tallies {
    pub(in crate::store) fn count<F: Fact>(&mut self, fact: &F) {
        self.count_in(F::DIMENSIONS, fact);
    }

    fn count_in(&mut self, dimensions: &[Dimension], fact: &impl Fact) {
        let start = Span::Hour.floor(fact.occurred_at());
        for &dimension in dimensions {
            if let Some((key, subkey)) = fact.keys(dimension) {
                fact.add_to(
                    self.0.entry(Cell { dimension, span: Span::Hour, start, key: key.into() }).or_default().of(&subkey),
                );
            }
        }
    }

    /// SQL cannot add packed sums, so the stored ones are taken out, combined with these, and put back.
    async fn apply(self, connection: &mut Connection, combine: fn(&mut Subtallies, &Subtallies)) -> Result<()> {
        let mut days = HashMap::<Cell, Subtallies>::default();
        for (cell, tallies) in &self.0 {
            days.entry(Cell { span: Span::Day, start: Span::Day.floor(cell.start), ..cell.clone() })
                .or_default()
                .merge(tallies);
        }
        // In the index's order, so that what a report reads together lies together.
        let changes = self.0.iter().chain(&days).sorted_unstable_by(|a, b| a.0.cmp(b.0)).collect_vec();
        for changes in changes.chunks(CELLS_A_STATEMENT) {
            let stored = take_out(connection, changes).await?;
            let mut kept = Vec::new();
            for &(cell, change) in changes {
                let mut tallies = Subtallies::default();
                tallies.merge_packed(stored.get(cell).map_or(&[], Vec::as_slice))?;
                combine(&mut tallies, change);
                kept.extend(Some((cell, tallies.packed()?)).filter(|(_, packed)| !packed.is_empty()));
            }
            let put_back = unnest!(
                kept,
                |(cell, packed)| { dimension: cell.dimension, span: cell.span, start: cell.start, key: &*cell.key, tallies: &packed[..] },
                "INSERT INTO rollups SELECT * FROM batch"
            );
            put_back.execute(connection).await?;
        }
        Ok(())
    }
}

async fn take_out(connection: &mut Connection, changes: &[(&Cell, &Subtallies)]) -> Result<HashMap<Cell, Vec<u8>>> {
    let delete = unnest!(
        changes,
        |(cell, _)| { dimension: cell.dimension, span: cell.span, start: cell.start, key: &*cell.key },
        "DELETE FROM rollups WHERE ctid = ANY (ARRAY(
             SELECT (SELECT ctid FROM rollups r WHERE (r.dimension, r.span, r.start, r.key) = (b.dimension, b.span, b.start, b.key))
             FROM batch b
         )) RETURNING *"
    );
    let rows: Vec<(_, _, _, String, _)> =
        delete.rows::<(Text, Text, Timestamptz, Text, Binary)>().load(connection).await?;
    Ok(rows
        .into_iter()
        .map(|(dimension, span, start, key, packed)| (Cell { dimension, span, start, key: key.into() }, packed))
        .collect())
}

/// Brings the rollups up to date with all that is committed, and says how many rows that took.
pub async fn fold<F: Fact>(connection: &mut Connection) -> Result<usize> {
    let is_due = statement(format!("SELECT EXISTS (SELECT FROM {})", F::BACKLOG)).rows::<Bool>();
    if !is_due.get_result::<bool>(connection).await? {
        return Ok(0);
    }
    connection.transaction(async |connection| fold_in_transaction::<F>(connection).await).await
}

pub async fn fold_in_transaction<F: Fact>(connection: &mut Connection) -> Result<usize> {
    Lock::Rollups(F::TABLE).take(connection).await?;
    let mut tallies = Tallies::default();
    let rows = F::drain_backlog(connection, &mut tallies).await?;
    // While the table is small the planner would scan it for each lookup, also as this fold makes it large.
    connection.batch_execute("SET LOCAL enable_seqscan = off; SET LOCAL jit = off").await?;
    tallies.apply(connection, Subtallies::merge).await?;
    Ok(rows)
}

/// A latest time cannot be subtracted. This replaces it with the latest among `facts`, which must
/// cover the whole day of each subkey that they touch.
pub async fn restate_last_seen<F: Fact>(
    connection: &mut Connection,
    dimensions: &[Dimension],
    facts: Statement<'_>,
) -> Result<()> {
    fold_in_transaction::<F>(connection).await?;
    let mut tallies = Tallies::default();
    for_each_fact(connection, facts, |fact: F| tallies.count_in(dimensions, &fact)).await?;
    tallies
        .apply(connection, |stored, latest| {
            latest.0.iter().for_each(|(subkey, it)| stored.of(subkey).last_at = it.last_at)
        })
        .await
}

/// Takes a whole day out of the sums, and says how many rows they counted. The caller keeps writers
/// away from that day.
pub async fn forget_day<F: Fact>(connection: &mut Connection, day: NaiveDate) -> Result<i64> {
    let sums = statement(
        "WITH gone AS (
             DELETE FROM rollups WHERE dimension = ANY ($3) AND span IN ('hour', 'day') AND start >= $1 AND start < $2
             RETURNING dimension, span, tallies
         )
         SELECT tallies FROM gone WHERE dimension = $3[1] AND span = 'day'",
    );
    let mut folded = Subtallies::default();
    for packed in sums
        .bind(start_of(day))
        .bind(end_of(day))
        .bind(F::DIMENSIONS.to_vec())
        .rows::<Binary>()
        .load::<Vec<u8>>(connection)
        .await?
    {
        folded.merge_packed(&packed)?;
    }
    // A call that waits in the backlog stays there without weight, for the ledger to charge.
    let waiting = statement(format!(
        "WITH unweighted AS (UPDATE {backlog} SET weight = 0 WHERE occurred_at >= $1 AND occurred_at < $2)
         SELECT coalesce(sum(weight), 0) FROM {backlog} WHERE occurred_at >= $1 AND occurred_at < $2",
        backlog = F::BACKLOG
    ));
    let waiting: i64 = waiting.bind(start_of(day)).bind(end_of(day)).rows::<BigInt>().get_result(connection).await?;
    Ok(folded.0.values().map(|tally| tally.count).sum::<i64>() + waiting)
}

/// Under load the backlog turns over far more often than autovacuum comes by.
pub async fn vacuum_backlog<F: Fact>(connection: &mut Connection) -> Result<()> {
    Ok(connection.batch_execute(&format!("VACUUM (SKIP_LOCKED) {}", F::BACKLOG)).await?)
}
