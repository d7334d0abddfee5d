//! Lists by keyset: a page starts behind the key of the last row, so depth costs nothing and
//! inserts shift nothing.

use std::pin::pin;

use chrono::{DateTime, Utc};
use diesel::QueryResult;
use futures_util::{Stream, TryStreamExt};

use super::Result;
use crate::policy::values::{Name, Timestamp};

/// A page ends early once it holds this much content.
const HEAVIEST_PAGE: usize = 8 << 20;

/// From `since` on and before `until`.
#[derive(Debug, Clone, Copy, Default)]
pub struct Period {
    pub since: Option<DateTime<Utc>>,
    pub until: Option<DateTime<Utc>>,
}

pub type TimeAndId = (Timestamp, Name);
pub type TimeAndSequence = (Timestamp, i64);

/// A row of a list.
pub trait Keyed {
    type Key: Clone + Send + Sync;

    fn key(&self) -> Self::Key;

    /// The bytes of content that it holds.
    fn weight(&self) -> usize {
        0
    }
}

#[derive(Debug, Clone)]
pub struct Seek<Key> {
    pub after: Option<Key>,
    pub limit: usize,
}

impl<Key> Seek<Key> {
    /// One row more than the page shows whether another page follows.
    pub(super) fn rows_to_fetch(&self) -> i64 {
        self.limit as i64 + 1
    }
}

pub struct Slice<Row: Keyed> {
    pub rows: Vec<Row>,
    /// Where the next page starts, if there is one.
    pub next: Option<Row::Key>,
    /// The content that was read for it, the row behind the last included.
    pub(super) weight_seen: usize,
}

impl<Row: Keyed> Slice<Row> {
    pub fn of(rows: impl IntoIterator<Item = Row>, limit: usize) -> Self {
        let mut source = rows.into_iter();
        let rows = Vec::from_iter(source.by_ref().take(limit));
        Self { next: source.next().and(rows.last().map(Keyed::key)), rows, weight_seen: 0 }
    }

    pub(super) async fn read(source: impl Stream<Item = QueryResult<Row>>, limit: usize) -> Result<Self> {
        let (mut source, mut rows, mut weight) = (pin!(source), Vec::<Row>::new(), 0);
        while let Some(row) = source.try_next().await? {
            weight += row.weight();
            if rows.len() == limit || (weight > HEAVIEST_PAGE && !rows.is_empty()) {
                return Ok(Self { next: rows.last().map(Keyed::key), rows, weight_seen: weight });
            }
            rows.push(row);
        }
        Ok(Self { rows, next: None, weight_seen: weight })
    }
}

/// Orders a boxed query by a time and a tie-breaker, and cuts one page out of it.
macro_rules! seek {
    ($query:expr, $seek:expr, newest_first($time:expr, $tie:expr)) => {
        $crate::store::paging::seek!(@ $query, $seek, $time, $tie, desc, le, lt)
    };
    ($query:expr, $seek:expr, oldest_first($time:expr, $tie:expr)) => {
        $crate::store::paging::seek!(@ $query, $seek, $time, $tie, asc, ge, gt)
    };
    (@ $query:expr, $seek:expr, $time:expr, $tie:expr, $order:ident, $or_equal:ident, $behind:ident) => {{
        let mut query = $query.order(($time.$order(), $tie.$order())).limit($seek.rows_to_fetch());
        if let Some((time, tie)) = $seek.after.clone() {
            query = query.filter($time.$or_equal(*time)).filter($time.$behind(*time).or($tie.$behind(tie)));
        }
        query
    }};
}
pub(super) use seek;

/// Declares the query parameters that filter a table's list, each by equality.
macro_rules! filter {
    ($name:ident for $table:ident { $($field:ident $(in $column:ident)?: $type:ty),+ $(,)? }) => {
        #[derive(Debug, Clone, Default, PartialEq, serde::Deserialize, utoipa::IntoParams, validator::Validate)]
        #[serde(rename_all = "camelCase")]
        #[into_params(parameter_in = Query)]
        pub struct $name {
            $(pub $field: Option<$type>),+
        }

        impl $name {
            fn query(&self, period: $crate::store::paging::Period) -> $table::BoxedQuery<'static, diesel::pg::Pg> {
                let mut query = $table::table.into_boxed();
                if let Some(since) = period.since {
                    query = query.filter($table::occurred_at.ge(since));
                }
                if let Some(until) = period.until {
                    query = query.filter($table::occurred_at.lt(until));
                }
                $(if let Some(value) = Clone::clone(&self.$field) {
                    query = query.filter($crate::store::paging::filter!(@ $table, $($column)? $field).eq(value));
                })+
                query
            }
        }
    };
    (@ $table:ident, $column:ident $($field:ident)?) => { $table::$column };
}
pub(super) use filter;
