//! Counts of governance events, from the rollups.

use chrono::{DateTime, Utc};
use diesel::{
    Queryable,
    sql_types::{BigInt, Nullable, Text, Timestamptz},
};
use diesel_async::RunQueryDsl;
use serde::Serialize;
use utoipa::ToSchema;

use super::{
    events::{BY_DECISION, EVENT_SUMS},
    rollups::{Dimension, Span},
};
use crate::store::{
    Database, Result,
    db::{
        paging::{Keyed, Period, Seek, Slice},
        statement::statement,
    },
};

/// The events under one key. An absent key is the empty string.
#[derive(Queryable)]
pub struct Frequency {
    pub dimension: String,
    pub key: String,
    pub subkey: String,
    pub enforced: i64,
    pub observed: i64,
    pub last_at: Option<DateTime<Utc>>,
}

type FrequencySql = (Text, Text, Text, BigInt, BigInt, Nullable<Timestamptz>);

impl Keyed for Frequency {
    type Key = (i64, String, String, String);

    fn key(&self) -> Self::Key {
        (self.enforced + self.observed, self.dimension.clone(), self.key.clone(), self.subkey.clone())
    }
}

/// Over all pages.
#[derive(Clone, Copy, Default, Queryable, Serialize, ToSchema)]
pub struct EventTotals {
    /// How many items there are.
    items: i64,
    enforced: i64,
    observed: i64,
}

const COUNTS: &str =
    "(sum(count) - sum(observed))::bigint AS enforced, sum(observed)::bigint AS observed, max(last_at)";

/// The most frequent first.
pub async fn ranked(
    database: &Database,
    dimensions: &[Dimension],
    period: Period,
    page: &Seek<<Frequency as Keyed>::Key>,
) -> Result<(Slice<Frequency>, EventTotals)> {
    let (mut snapshot, cells) = EVENT_SUMS.cells(database, dimensions, Span::Week, period).await?;
    let (count, dimension, key, subkey) = page.after.clone().unwrap_or((i64::MAX, "".into(), "".into(), "".into()));
    let place = "-enforced - observed, dimension COLLATE \"C\", key, subkey";
    let ranked = statement(format!(
        "SELECT * FROM (
             SELECT *, count(*) OVER (), (sum(enforced) OVER ())::bigint, (sum(observed) OVER ())::bigint
             FROM (SELECT dimension, key, subkey, {COUNTS} FROM ({cells}) cells GROUP BY 1, 2, 3 HAVING sum(count) > 0) by_key
         ) with_totals WHERE ({place}) > (-$1::numeric, $2, $3, $4) ORDER BY {place} LIMIT $5"
    ));
    let without_nul = |text: String| text.replace('\0', "");
    let ranked =
        [dimension, key, subkey].map(without_nul).into_iter().fold(ranked.bind(count), |it, text| it.bind(text));
    let ranked = ranked.bind(page.rows_to_fetch()).rows::<(FrequencySql, (BigInt, BigInt, BigInt))>();
    let rows: Vec<(Frequency, EventTotals)> = ranked.load(&mut *snapshot).await?;
    let totals = rows.first().map(|row| row.1).unwrap_or_default();
    Ok((Slice::of(rows.into_iter().map(|row| row.0), page.limit), totals))
}

/// By day as the key and decision as the subkey, in that order. The calendar bounds how many there are.
pub async fn by_day(database: &Database, period: Period) -> Result<Vec<Frequency>> {
    let (mut snapshot, cells) = EVENT_SUMS.cells(database, &[BY_DECISION], Span::Day, period).await?;
    let days = statement(format!(
        "SELECT '', to_char(start AT TIME ZONE 'UTC', 'YYYY-MM-DD'), subkey, {COUNTS}
         FROM ({cells}) cells GROUP BY 2, 3 HAVING sum(count) > 0 ORDER BY 2, 3"
    ));
    Ok(days.rows::<FrequencySql>().load(&mut *snapshot).await?)
}

/// How many events each pair of a key and a subkey has, in the order of `pairs`.
pub async fn counts_of(
    database: &Database,
    dimensions: &[Dimension],
    period: Period,
    pairs: &[(&str, &str)],
) -> Result<Vec<i64>> {
    let (mut snapshot, sums) = EVENT_SUMS.sums_of_pairs(database, dimensions, period, pairs, &["count"]).await?;
    Ok(sums.rows::<BigInt>().load(&mut *snapshot).await?)
}
