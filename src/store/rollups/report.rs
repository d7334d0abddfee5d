//! Exact sums over any period: whole days and whole hours from the rollups, the rest from rows.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use diesel::sql_types::{Nullable, Text, Timestamptz};
use diesel_async::RunQueryDsl;

use super::{Dimension, Fact, Span, Tally, TallySql, fold, for_each_fact};
use crate::store::{Connection, Result, paging::Period, statement::statement};

/// Sums by the start of their span, key and subkey. An absent key is the empty string.
pub type Totals = BTreeMap<(Option<DateTime<Utc>>, String, String), Tally>;

#[derive(Debug, Clone, Copy)]
pub struct Grouping {
    pub dimension: Dimension,
    /// Keeps each hour or day apart.
    pub per: Option<Span>,
}

impl From<Dimension> for Grouping {
    fn from(dimension: Dimension) -> Self {
        Self { dimension, per: None }
    }
}

type Range = (DateTime<Utc>, DateTime<Utc>);

/// The whole spans within a range, and what is left before and after them.
fn split((since, until): Range, span: Span) -> (Range, [Range; 2]) {
    let start = span.ceil(since).min(until);
    let end = span.floor(until).max(start);
    ((start, end), [(since, start), (end, until)])
}

pub async fn report<F: Fact>(connection: &mut Connection, grouping: Grouping, period: Period) -> Result<Totals> {
    fold::<F>(connection).await?;
    // No row lies outside these bounds, and both are at midnight.
    let (earliest, latest) = (DateTime::UNIX_EPOCH, Span::Day.ceil(Utc::now()) + Span::Day.length());
    let until = period.until.map_or(latest, |until| until.clamp(earliest, latest));
    let since = period.since.map_or(earliest, |since| since.clamp(earliest, until));
    let (hours, ragged) = split((since, until), Span::Hour);
    let (days, [early, late]) = match grouping.per {
        Some(Span::Hour) => ((until, until), [hours, (until, until)]),
        _ => split(hours, Span::Day),
    };

    let sums = statement(
        "SELECT date_trunc($2, start, 'UTC'), key, subkey, sum(count)::bigint, sum(flagged)::bigint, sum(input_tokens)::bigint,
                sum(output_tokens)::bigint, sum(cost), sum(priced)::bigint, sum(latency_ms)::bigint,
                string_agg(latencies, ''), max(last_at)
         FROM (
             SELECT * FROM rollups WHERE dimension = $1 AND span = 'day' AND start >= $3 AND start < $4
             UNION ALL SELECT * FROM rollups WHERE dimension = $1 AND span = 'hour' AND start >= $5 AND start < $6
             UNION ALL SELECT * FROM rollups WHERE dimension = $1 AND span = 'hour' AND start >= $7 AND start < $8
         ) parts GROUP BY 1, 2, 3",
    );
    let sums = [days, early, late]
        .into_iter()
        .fold(sums.bind(grouping.dimension).bind(grouping.per), |sums, (start, end)| sums.bind(start).bind(end));
    let rows: Vec<(Option<DateTime<Utc>>, String, String, Tally)> =
        sums.rows::<(Nullable<Timestamptz>, Text, Text, TallySql)>().load(connection).await?;
    let mut totals: Totals =
        rows.into_iter().map(|(start, key, subkey, tally)| ((start, key, subkey), tally)).collect();

    for (start, end) in ragged.into_iter().filter(|(start, end)| start < end) {
        let rows = statement(format!(
            "SELECT 1, {} FROM {} WHERE occurred_at >= $1 AND occurred_at < $2",
            F::FROM_ROW,
            F::TABLE
        ));
        for_each_fact(connection, rows.bind(start).bind(end), |fact: F| {
            if let Some((key, subkey)) = fact.keys(grouping.dimension) {
                let start = grouping.per.map(|span| span.floor(fact.occurred_at()));
                fact.add_to(totals.entry((start, key.to_owned(), subkey.to_owned())).or_default());
            }
        })
        .await?;
    }
    Ok(totals)
}
