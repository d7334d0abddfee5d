//! Changes the stored sums. Whoever does holds the lock of the log's rollups.

use chrono::{DateTime, NaiveDate, Utc};
use diesel::sql_types::{BigInt, Timestamptz};
use diesel_async::{RunQueryDsl, SimpleAsyncConnection};
use itertools::Itertools;
use strum::VariantArray;

use super::{Extra, Rollup, Span};
use crate::store::{
    Connection, Result,
    db::{citus::CitusStatus, deltas, locks::Lock, paging::Period, statement::statement},
    telemetry::partitions::{end_of, start_of},
};

pub const ROWS_A_FOLD: usize = 40_000;

impl Rollup {
    pub(crate) fn lock(&self) -> Lock {
        Lock::Rollups(self.log as u8)
    }

    /// Adds the table `facts` to the sums.
    fn adding(&self, facts: &str) -> String {
        let extra = match self.extra {
            Extra::LastSeen(_) => "last_at = greatest(r.last_at, excluded.last_at)",
            Extra::Latencies => {
                "(buckets, bucket_counts) = (SELECT array_agg(bucket), array_agg(calls) FROM (
                     SELECT bucket, sum(calls)::bigint AS calls
                     FROM unnest(r.buckets || excluded.buckets, r.bucket_counts || excluded.bucket_counts) h (bucket, calls)
                     GROUP BY 1 HAVING sum(calls) <> 0
                 ) merged)"
            }
        };
        // In the index's order, so that what a report reads together lies together.
        format!(
            "INSERT INTO {} AS r ({}) SELECT * FROM ({}) cells WHERE span <> 'week' OR start >= {} ORDER BY 1, 2, 3, 4, 5
             ON CONFLICT (dimension, span, start, key, subkey) DO UPDATE SET {}, {extra}",
            self.table(),
            self.cell_columns(),
            self.cells_of(facts, self.dimensions, Span::VARIANTS),
            self.weeks_from_sql(),
            self.each_sum(", ", |name| format!("{name} = r.{name} + excluded.{name}")),
        )
    }

    /// Moves what the backlog holds now into the sums, and says how many rows that was.
    pub async fn fold(&self, connection: &mut Connection) -> Result<usize> {
        let then = format!("{} {} {}", self.also_folded, self.pairing("taken"), self.adding("taken"));
        deltas::fold(connection, &self.backlog(), self.lock(), &then).await
    }

    pub async fn vacuum_backlog(&self, connection: &mut Connection) -> Result<()> {
        deltas::vacuum(connection, &self.backlog()).await
    }

    /// A condition on cells that lets the index find those that start within `range`.
    pub(crate) fn starting_in(&self, spans: &[Span], (since, until): super::Range) -> String {
        let dimensions = self.dimensions.iter().map(|dimension| dimension.name).join("', '");
        let spans = spans.iter().join("', '");
        format!("dimension IN ('{dimensions}') AND span IN ('{spans}') AND start >= '{since}' AND start < '{until}'")
    }

    /// After rows of `day` were deleted: takes them out of the sums, and drops the cells that are left empty.
    pub(crate) async fn sweep(&self, connection: &mut Connection, day: NaiveDate) -> Result<()> {
        self.fold(connection).await?;
        let mut is_empty = self.each_sum(" AND ", |name| format!("{name} = 0"));
        if self.extra == Extra::Latencies {
            is_empty += " AND buckets IS NULL";
        }
        let of_day = self.starting_in(&[Span::Hour, Span::Day], (start_of(day), end_of(day)));
        let of_week = self.starting_in(&[Span::Week], (Span::Week.floor(start_of(day)), end_of(day)));
        let sweep = format!("DELETE FROM {} WHERE {is_empty} AND ({of_day} OR {of_week})", self.table());
        Ok(connection.batch_execute(&self.lock().around(&sweep)).await?)
    }

    /// Drops the sums of the weeks that a purge up to `cutoff` cuts into.
    pub(crate) async fn forget_weeks(&self, connection: &mut Connection, cutoff: DateTime<Utc>) -> Result<()> {
        let weeks = self.starting_in(&[Span::Week], (DateTime::UNIX_EPOCH, cutoff.max(DateTime::UNIX_EPOCH)));
        Ok(connection
            .batch_execute(&self.lock().around(&format!("DELETE FROM {} WHERE {weeks}", self.table())))
            .await?)
    }

    /// Takes a whole day out of the sums, and says how many rows they counted. It only deletes, so it
    /// works on a full disk. The caller holds the lock, and keeps writers away from that day.
    pub(crate) async fn forget_day(&self, connection: &mut Connection, day: NaiveDate) -> Result<i64> {
        let (since, until) = (start_of(day), end_of(day));
        let forget = statement(format!(
            "WITH summed AS (DELETE FROM {} WHERE {} RETURNING dimension, span, count),
                  waiting AS (DELETE FROM {} WHERE occurred_at >= '{since}' AND occurred_at < '{until}' RETURNING weight),
                  paired AS (DELETE FROM {} WHERE day = '{since}')
             SELECT (SELECT coalesce(sum(count), 0) FROM summed WHERE dimension = '{}' AND span = 'day')::bigint
                  + (SELECT coalesce(sum(weight), 0) FROM waiting)",
            self.table(),
            self.starting_in(&[Span::Hour, Span::Day], (since, until)),
            self.backlog(),
            self.pairs_table(),
            self.dimensions[0].name,
        ));
        Ok(forget.rows::<BigInt>().get_result(connection).await?)
    }

    /// Marks every week that has rows or sums as still to be summed up.
    pub(crate) async fn mark_unsummed(&self, connection: &mut Connection) -> Result<()> {
        let days = self.log.days(connection, Period::default()).await?;
        let mark = statement(format!(
            "INSERT INTO unsummed_weeks (log, start)
             SELECT DISTINCT '{}', {} FROM (SELECT unnest($1) UNION SELECT start FROM {}) known (start) ON CONFLICT DO NOTHING",
            self.log,
            Span::Week.floor_sql("start"),
            self.table()
        ));
        mark.bind(days.into_iter().map(start_of).collect_vec()).execute(connection).await?;
        Ok(())
    }

    pub(crate) async fn unsummed_weeks(&self, connection: &mut Connection) -> Result<Vec<DateTime<Utc>>> {
        let weeks = statement(format!("SELECT start FROM unsummed_weeks WHERE log = '{}' ORDER BY 1", self.log));
        Ok(weeks.rows::<Timestamptz>().load(connection).await?)
    }

    /// Makes a week's sums anew from its rows. Writers may go on: the rows are read, and their entries
    /// in the backlog dropped, in one snapshot. Citus has none across its nodes, so there they wait.
    pub(crate) async fn rebuild_week(&self, connection: &mut Connection, since: DateTime<Utc>) -> Result<()> {
        let (log, until) = (self.log, since + Span::Week.length());
        let of_week = format!("occurred_at >= '{since}' AND occurred_at < '{until}'");
        let (backlog, facts) =
            (self.backlog(), format!("({}) facts", self.facts_of(1, &format!("{log} WHERE {of_week}"))));
        let halt = if CitusStatus::detect(connection).await?.is_extension_created {
            format!("LOCK {backlog} IN EXCLUSIVE MODE")
        } else {
            String::new()
        };
        let rebuild = format!(
            "{halt}; DELETE FROM {} WHERE {}; DELETE FROM {} WHERE day >= '{since}' AND day < '{until}';
             DELETE FROM unsummed_weeks WHERE log = '{log}' AND start = '{since}';
             WITH taken AS (DELETE FROM {backlog} WHERE {of_week} RETURNING *) {} {} {}",
            self.table(),
            self.starting_in(Span::VARIANTS, (since, until)),
            self.pairs_table(),
            self.also_folded,
            self.pairing(&facts),
            self.adding(&facts),
        );
        Ok(connection.batch_execute(&self.lock().around(&rebuild)).await?)
    }
}
