//! Lists by keyset: a page starts behind the key of the last row, so depth costs nothing and
//! inserts shift nothing.

use chrono::{DateTime, Utc};
use diesel::sql_types::{Nullable, Text};

use crate::base::values::{Name, Timestamp};

/// A page ends early once it holds this much content.
pub(crate) const HEAVIEST_PAGE: usize = 8 << 20;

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
}

#[derive(Debug, Clone)]
pub struct Seek<Key> {
    pub after: Option<Key>,
    pub limit: usize,
}

impl<Key> Seek<Key> {
    /// One row more than the page shows whether another page follows.
    pub(crate) fn rows_to_fetch(&self) -> i64 {
        self.limit as i64 + 1
    }
}

pub struct Slice<Row: Keyed> {
    pub rows: Vec<Row>,
    /// Where the next page starts, if there is one.
    pub next: Option<Row::Key>,
}

impl<Row: Keyed> Slice<Row> {
    pub fn of(rows: impl IntoIterator<Item = Row>, limit: usize) -> Self {
        let mut source = rows.into_iter();
        let rows = Vec::from_iter(source.by_ref().take(limit));
        Self { next: source.next().and(rows.last().map(Keyed::key)), rows }
    }
}

/// How many rows of these sizes a page of content has room for, and their bytes.
pub(crate) fn fitting(sizes: &[Option<i32>], limit: usize) -> (usize, usize) {
    let sums = sizes.iter().take(limit).scan(0, |sum, size| {
        *sum += size.unwrap_or(0) as usize;
        Some(*sum)
    });
    (1..).zip(sums).take_while(|&(rows, bytes)| rows == 1 || bytes <= HEAVIEST_PAGE).last().unwrap_or_default()
}

diesel::define_sql_function!(fn octet_length(text: Nullable<Text>) -> Nullable<diesel::sql_types::Integer>);

/// Reads a page of `$row`s with content, in a transaction. It asks for the sizes first, which Postgres
/// knows without reading the content, so that nothing is sent beyond the end of the page.
macro_rules! content_page {
    ($transaction:expr, $query:expr, $size:expr, $row:ty, $seek:expr) => {{
        let sizes: Vec<Option<i32>> = $query.select($size).load(&mut **$transaction).await?;
        let (count, bytes) = $crate::store::db::paging::fitting(&sizes, $seek.limit);
        $transaction.carried(bytes);
        let rows: Vec<$row> = $query.limit(count as i64).select(<$row>::as_select()).load(&mut **$transaction).await?;
        let next = rows.last().filter(|_| count < sizes.len()).map($crate::store::db::paging::Keyed::key);
        Ok($crate::store::db::paging::Slice { rows, next })
    }};
}
pub(crate) use content_page;

/// Orders a boxed query by a time and a tie-breaker, and cuts one page out of it.
macro_rules! seek {
    ($query:expr, $seek:expr, newest_first($time:expr, $tie:expr)) => {{
        let mut query = $query.order(($time.desc(), $tie.desc())).limit($seek.rows_to_fetch());
        if let Some((time, tie)) = $seek.after.clone() {
            query = query.filter($time.le(*time)).filter($time.lt(*time).or($tie.lt(tie)));
        }
        query
    }};
    // One comparison of both, so that the index also finds the place among rows of one time.
    ($query:expr, $seek:expr, oldest_first($time:expr, $sequence:expr)) => {{
        use diesel::sql_types::{BigInt, Bool, Timestamptz};
        let mut query = $query.order(($time, $sequence)).limit($seek.rows_to_fetch());
        if let Some((time, sequence)) = $seek.after {
            let behind = diesel::dsl::sql::<Bool>("(occurred_at, seq) > (").bind::<Timestamptz, _>(*time);
            query = query.filter(behind.sql(", ").bind::<BigInt, _>(sequence).sql(")"));
        }
        query
    }};
}
pub(crate) use seek;

/// A column, and the value that it must have, as text.
pub type Term = (&'static str, String);

pub trait Filter {
    fn terms(&self) -> Vec<Term>;
}

/// Declares the query parameters that filter a table's list, each by equality.
macro_rules! filter {
    ($name:ident for $table:ident { $($field:ident $(in $column:ident)?: $type:ty),+ $(,)? }) => {
        #[derive(Debug, Clone, Default, PartialEq, serde::Deserialize, utoipa::IntoParams, validator::Validate)]
        #[serde(rename_all = "camelCase")]
        #[into_params(parameter_in = Query)]
        pub struct $name {
            $(pub $field: Option<$type>),+
        }

        impl $crate::store::db::paging::Filter for $name {
            fn terms(&self) -> Vec<$crate::store::db::paging::Term> {
                let terms = [$(([$(stringify!($column),)? stringify!($field)][0], self.$field.as_ref().map(ToString::to_string))),+];
                terms.into_iter().filter_map(|(column, value)| Some((column, value?))).collect()
            }
        }

        impl $name {
            fn query(&self, period: $crate::store::db::paging::Period) -> $table::BoxedQuery<'static, diesel::pg::Pg> {
                let mut query = $table::table.into_boxed();
                if let Some(since) = period.since {
                    query = query.filter($table::occurred_at.ge(since));
                }
                if let Some(until) = period.until {
                    query = query.filter($table::occurred_at.lt(until));
                }
                $(if let Some(value) = Clone::clone(&self.$field) {
                    query = query.filter($crate::store::db::paging::filter!(@ $table, $($column)? $field).eq(value));
                })+
                query
            }
        }
    };
    (@ $table:ident, $column:ident $($field:ident)?) => { $table::$column };
}
pub(crate) use filter;
