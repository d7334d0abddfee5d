//! In which hours two values of a log's filters have occurred together, so that a list reads only those hours.
//! An index for each pair would multiply the cost of a row. A deleted row's hours stay noted until its day goes.

use chrono::{DateTime, NaiveDate, Utc};
use diesel::sql_types::Timestamptz;
use diesel_async::RunQueryDsl;
use itertools::Itertools;

use super::{Range, Rollup, Span};
use crate::store::{
    Connection, Result,
    db::{paging::Term, statement::statement},
    telemetry::partitions::start_of,
};

/// The pairs among the array `words`, each word with itself included. Part of the stored format.
const PAIRS: &str = r#"LATERAL (
    SELECT hashtextextended(a || E'\n' || b, 0) AS pair FROM unnest(words) a, unnest(words) b WHERE a <= b COLLATE "C"
) pairs"#;

impl Rollup {
    pub(super) fn pairs_table(&self) -> String {
        format!("{}_pairs", self.log)
    }

    /// Common tables that note the pairs of the table `facts`.
    pub(super) fn pairing(&self, facts: &str) -> String {
        let columns = || self.names.iter().chain(self.flags);
        let (listed, words) = (columns().join(", "), columns().map(|it| format!("'{it}=' || {it}")).join(", "));
        format!(
            ", kinds AS MATERIALIZED (
                 SELECT {} AS day, array_remove(ARRAY[{words}], NULL) AS words,
                        bit_or(1 << date_part('hour', occurred_at AT TIME ZONE 'UTC')::int) AS hours
                 FROM {facts} WHERE weight > 0 GROUP BY 1, {listed}
             ), paired AS (
                 INSERT INTO {} AS p (day, pair, hours) SELECT day, pair, bit_or(hours) FROM kinds, {PAIRS} GROUP BY 1, 2
                 ON CONFLICT (day, pair) DO UPDATE SET hours = p.hours | excluded.hours WHERE p.hours | excluded.hours <> p.hours
             )",
            Span::Day.floor_sql("occurred_at"),
            self.pairs_table(),
        )
    }

    /// Whether an index finds the rows with all `terms` at least as well: there is just one, or one has many values.
    pub(crate) fn is_indexed(&self, terms: &[Term]) -> bool {
        let count_among = |columns: &[&str]| terms.iter().filter(|(column, _)| columns.contains(column)).count();
        let (names, flags) = (count_among(self.names), count_among(self.flags));
        names + flags < terms.len() || (names <= 1 && flags == 0)
    }

    /// The stretches of `days` that may have a row with all `terms`, oldest first.
    pub(crate) async fn stretches_with(
        &self,
        connection: &mut Connection,
        terms: &[Term],
        days: &[NaiveDate],
    ) -> Result<Vec<Range>> {
        let has_all = (1..).zip(terms).map(|(n, (column, _))| format!("{column}::text = $3[{n}]")).join(" AND ");
        let hours = statement(format!(
            "SELECT day + hour * interval '1 hour' FROM (
                 SELECT day, bit_and(coalesce((SELECT hours FROM {} p WHERE p.day = days.day AND p.pair = pairs.pair), 0)) AS hours
                 FROM unnest($1) days (day), (SELECT $2) wanted (words), {PAIRS} GROUP BY day
             ) days, generate_series(0, 23) hour WHERE hours >> hour & 1 = 1
             UNION SELECT {} FROM {} WHERE {has_all} AND {} = ANY ($1) ORDER BY 1",
            self.pairs_table(),
            Span::Hour.floor_sql("occurred_at"),
            self.backlog(),
            Span::Day.floor_sql("occurred_at"),
        ));
        let (words, values): (Vec<_>, Vec<_>) =
            terms.iter().map(|(name, value)| (format!("{name}={value}"), value)).unzip();
        let hours = hours.bind(days.iter().copied().map(start_of).collect_vec()).bind(words).bind(values);
        let hours: Vec<DateTime<Utc>> = hours.rows::<Timestamptz>().load(connection).await?;
        let hours = hours.into_iter().map(|start| (start, start + Span::Hour.length()));
        Ok(hours.coalesce(|a, b| if a.1 == b.0 { Ok((a.0, b.1)) } else { Err((a, b)) }).collect())
    }
}
