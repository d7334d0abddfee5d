//! Keyset pagination. A page starts after the key of the previous page's last row, so a deep page costs no more than
//! the first, and inserts do not shift rows between pages.

use chrono::{DateTime, Utc};

use crate::base::values::{Name, Timestamp};

/// A range of time that includes `since` and excludes `until`.
#[derive(Debug, Clone, Copy, Default)]
pub struct Period {
    pub since: Option<DateTime<Utc>>,
    pub until: Option<DateTime<Utc>>,
}

pub type TimeAndId = (Timestamp, Name);
pub type TimeAndSequence = (Timestamp, i64);

/// A row of a list, which has a unique key that the list is ordered by.
pub trait Keyed {
    type Key: Clone + Send + Sync;

    fn key(&self) -> Self::Key;
}

/// A request for one page of a list.
#[derive(Debug, Clone)]
pub struct Seek<Key> {
    pub after: Option<Key>,
    pub limit: usize,
}

impl<Key> Seek<Key> {
    /// Returns one more than the limit, because the extra row shows whether another page follows.
    pub(crate) fn rows_to_fetch(&self) -> i64 {
        self.limit as i64 + 1
    }
}

/// One page of a list.
pub struct Slice<Row: Keyed> {
    pub rows: Vec<Row>,
    /// The key after which the next page starts, if there is a next page.
    pub next: Option<Row::Key>,
}

impl<Row: Keyed> Slice<Row> {
    /// Makes a page of the first `limit` rows. Any further row only shows that another page follows.
    pub fn of(rows: impl IntoIterator<Item = Row>, limit: usize) -> Self {
        let mut source = rows.into_iter();
        let rows = Vec::from_iter(source.by_ref().take(limit));
        let has_more = source.next().is_some();
        Self { next: rows.last().filter(|_| has_more).map(Keyed::key), rows }
    }
}

/// Declares the query parameters that filter a list. Each is optional, and is compared for equality.
macro_rules! list_filter {
    ($name:ident { $($field:ident: $type:ty),+ $(,)? }) => {
        #[derive(Debug, Clone, Default, PartialEq, serde::Deserialize, utoipa::IntoParams, validator::Validate)]
        #[serde(rename_all = "camelCase")]
        #[into_params(parameter_in = Query)]
        pub struct $name {
            $(pub $field: Option<$type>),+
        }
    };
}
pub(crate) use list_filter;
