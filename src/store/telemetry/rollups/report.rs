//! Exact sums over any period: whole weeks, days and hours from the rollups and the backlog, and the
//! rest from the log's rows.

use chrono::{DateTime, Utc};
use diesel::sql_types::{BigInt, Timestamptz};
use diesel_async::RunQueryDsl;
use itertools::Itertools;

use super::{Dimension, Range, Rollup, Span, bounds};
use crate::store::{
    Database, Result, Transaction,
    db::{
        paging::Period,
        statement::{Statement, statement},
        unnest::unnest,
    },
};

impl Rollup {
    /// A snapshot, and the SQL for the cells that cover `period` in it, none longer than `longest`.
    pub(crate) async fn cells(
        &self,
        database: &Database,
        dimensions: &[Dimension],
        longest: Span,
        period: Period,
    ) -> Result<(Transaction, String)> {
        let mut snapshot = database.snapshot().await?;
        let weeks_from = statement(format!("SELECT {}", self.weeks_from_sql())).rows::<Timestamptz>();
        let weeks_from: DateTime<Utc> = weeks_from.get_result(&mut *snapshot).await?;

        let (hours, ragged) = Span::Hour.split(bounds(period));
        let mut stored = vec![(Span::Hour, hours)];
        for span in [Span::Day, Span::Week].into_iter().filter(|&span| span <= longest) {
            let Some((shorter, (since, until))) = stored.pop() else { break };
            let usable_from = if span == Span::Week { weeks_from.clamp(since, until) } else { since };
            let ((start, end), _) = span.split((usable_from, until));
            stored.extend([(shorter, (since, start)), (shorter, (end, until)), (span, (start, end))]);
        }

        let (names, columns, table) =
            (dimensions.iter().map(|it| it.name).join("', '"), self.cell_columns(), self.table());
        let stored = stored.into_iter().filter(|(_, (since, until))| since < until).map(|(span, (since, until))| {
            format!(
                "SELECT {columns} FROM {table} WHERE dimension IN ('{names}') AND span = '{span}' AND start >= '{since}' AND start < '{until}'"
            )
        });
        let within = |(since, until): Range| format!("occurred_at >= '{since}' AND occurred_at < '{until}'");
        let waiting = format!("SELECT {} FROM {} WHERE {}", self.fact_columns(), self.backlog(), within(hours));
        let rows = self.facts_of(1, &format!("{} WHERE {}", self.log, ragged.map(within).join(" OR ")));
        // Each by itself, so that Citus sums the log's rows where they lie.
        let fresh = [waiting, rows]
            .map(|it| format!("({})", self.cells_of(&format!("({it}) facts"), dimensions, &[Span::Hour])));
        Ok((snapshot, stored.chain(fresh).join(" UNION ALL ")))
    }

    /// A snapshot, and a statement for the `sums` of each pair of a key and a subkey, in the order of `pairs`.
    pub(crate) async fn sums_of_pairs<'a>(
        &self,
        database: &Database,
        dimensions: &[Dimension],
        period: Period,
        pairs: &[(&'a str, &'a str)],
        sums: &[&str],
    ) -> Result<(Transaction, Statement<'a>)> {
        let (snapshot, cells) = self.cells(database, dimensions, Span::Week, period).await?;
        let sums = sums.iter().map(|name| format!("coalesce(sum({name}), 0)::bigint")).join(", ");
        let join = format!(
            "SELECT {sums} FROM batch LEFT JOIN ({cells}) cells USING (key, subkey) GROUP BY place ORDER BY place"
        );
        Ok((snapshot, unnest!(pairs, |pair| { key: pair.0, subkey: pair.1 }).then(&join)))
    }

    /// How many rows the log has in `period`.
    pub(crate) async fn count(&self, database: &Database, period: Period) -> Result<i64> {
        let (mut snapshot, cells) = self.cells(database, &self.dimensions[..1], Span::Week, period).await?;
        let count = statement(format!("SELECT coalesce(sum(count), 0)::bigint FROM ({cells}) cells"));
        Ok(count.rows::<BigInt>().get_result(&mut *snapshot).await?)
    }
}
