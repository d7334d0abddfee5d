//! Exact sums over any period: whole days and whole hours from the rollups, the rest from rows.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use compact_str::CompactString;
use diesel::sql_types::{Binary, Text, Timestamptz};
use diesel_async::RunQueryDsl;
use foldhash::HashMap;
use futures_util::TryStreamExt;

use super::{
    Dimension, Fact, Span, Tally, fold, for_each_fact,
    tally::{Subtallies, unpack},
};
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

fn bounds(period: Period) -> Range {
    // No row lies outside these bounds, and both are at midnight.
    let (earliest, latest) = (DateTime::UNIX_EPOCH, Span::Day.ceil(Utc::now()) + Span::Day.length());
    let until = period.until.map_or(latest, |until| until.clamp(earliest, latest));
    let since = period.since.map_or(earliest, |since| since.clamp(earliest, until));
    (since, until)
}

/// The whole spans within a range, and what is left before and after them.
fn split((since, until): Range, span: Span) -> (Range, [Range; 2]) {
    let start = span.ceil(since).min(until);
    let end = span.floor(until).max(start);
    ((start, end), [(since, start), (end, until)])
}

pub async fn report<F: Fact>(connection: &mut Connection, grouping: Grouping, period: Period) -> Result<Totals> {
    fold::<F>(connection).await?;
    let (hours, ragged) = split(bounds(period), Span::Hour);
    let nothing = (hours.1, hours.1);
    let (days, [early, late]) = match grouping.per {
        Some(Span::Hour) => (nothing, [hours, nothing]),
        _ => split(hours, Span::Day),
    };

    let stored = statement(
        "SELECT start, key, tallies FROM rollups WHERE dimension = $1 AND span = 'day' AND start >= $2 AND start < $3
         UNION ALL SELECT start, key, tallies FROM rollups WHERE dimension = $1 AND span = 'hour' AND start >= $4 AND start < $5
         UNION ALL SELECT start, key, tallies FROM rollups WHERE dimension = $1 AND span = 'hour' AND start >= $6 AND start < $7",
    );
    let stored = [days, early, late]
        .into_iter()
        .fold(stored.bind(grouping.dimension), |it, (start, end)| it.bind(start).bind(end));
    let mut sums = HashMap::<_, Subtallies>::default();
    let group = |time, key: &str| (grouping.per.map(|span| span.floor(time)), CompactString::from(key));
    let mut rows = stored
        .rows::<(Timestamptz, Text, Binary)>()
        .load_stream::<(DateTime<Utc>, String, Vec<u8>)>(connection)
        .await?;
    while let Some((start, key, packed)) = rows.try_next().await? {
        sums.entry(group(start, &key)).or_default().merge_packed(&packed)?;
    }
    drop(rows);

    for (start, end) in ragged.into_iter().filter(|(start, end)| start < end) {
        let rows = statement(format!(
            "SELECT 1, {} FROM {} WHERE occurred_at >= $1 AND occurred_at < $2",
            F::FROM_ROW,
            F::TABLE
        ));
        for_each_fact(connection, rows.bind(start).bind(end), |fact: F| {
            if let Some((key, subkey)) = fact.keys(grouping.dimension) {
                fact.add_to(sums.entry(group(fact.occurred_at(), key)).or_default().of(&subkey));
            }
        })
        .await?;
    }
    let by_subkey = |((start, key), tallies): ((_, CompactString), Subtallies)| {
        tallies.0.into_iter().map(move |(subkey, tally)| ((start, key.to_string(), subkey.into()), tally))
    };
    Ok(sums.into_iter().flat_map(by_subkey).collect())
}

/// The parts of `period`, newest first, whose hours have a row with a subkey that `is_wanted`.
pub async fn hours_with<F: Fact>(
    connection: &mut Connection,
    dimension: Dimension,
    period: Period,
    is_wanted: impl Fn(&str) -> bool,
) -> Result<Vec<Period>> {
    fold::<F>(connection).await?;
    let (since, until) = bounds(period);
    let hours = statement(
        "SELECT start, tallies FROM rollups WHERE dimension = $1 AND span = 'hour' AND start >= $2 AND start < $3 ORDER BY start DESC",
    );
    let hours = hours.bind(dimension).bind(Span::Hour.floor(since)).bind(until).rows::<(Timestamptz, Binary)>();
    let mut parts = Vec::<Period>::new();
    for (start, packed) in hours.load::<(DateTime<Utc>, Vec<u8>)>(connection).await? {
        let mut has_wanted = false;
        unpack(&packed, |subkey, _| has_wanted = has_wanted || is_wanted(subkey))?;
        let hour = Period { since: Some(start.max(since)), until: Some(until.min(start + Span::Hour.length())) };
        match parts.last_mut() {
            _ if !has_wanted => {}
            Some(later) if later.since == hour.until => later.since = hour.since,
            _ => parts.push(hour),
        }
    }
    Ok(parts)
}
