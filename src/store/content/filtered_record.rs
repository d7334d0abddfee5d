//! Records whose content has been filtered, and the helpers that insert them.

use chrono::{DateTime, Utc};
use diesel::sql_types::{Text, Timestamptz};
use diesel_async::RunQueryDsl;
use foldhash::HashSet;

use crate::{
    base::{values::Name, vocabulary::PrivacyLevel},
    domain::record::Reported,
    policy::privacy::Filtered,
    store::{
        Connection, Result,
        db::{sql::sql, unnest::Unnest},
    },
};

/// The content of one statement is limited, because the driver copies it several times while sending it.
const MAX_STATEMENT_BYTES: usize = 2 << 20;

/// A reported record whose content has been taken out and filtered.
pub struct FilteredRecord<Record> {
    pub record: Record,
    pub content: Filtered,
    pub level: PrivacyLevel,
}

impl<Record> FilteredRecord<Record> {
    pub fn size_bytes(&self) -> usize {
        self.content.json().map_or(0, str::len)
    }
}

/// Splits the rows into chunks for one statement each. A chunk ends once it has reached [`MAX_STATEMENT_BYTES`].
pub fn chunks_by_size<Record>(mut rows: &[FilteredRecord<Record>]) -> impl Iterator<Item = &[FilteredRecord<Record>]> {
    std::iter::from_fn(move || {
        let (mut count, mut bytes) = (0, 0);
        while count < rows.len() && bytes < MAX_STATEMENT_BYTES {
            bytes += rows[count].size_bytes();
            count += 1;
        }
        rows.split_off(..count).filter(|chunk| !chunk.is_empty())
    })
}

/// Inserts records that each come with the id of their conversation or run, and returns for each whether it was new.
pub(super) async fn insert_children<'a, R: Reported>(
    connection: &mut Connection,
    (table, parent_column): (&'static str, &'static str),
    rows: &'a [FilteredRecord<(Name, R)>],
    columns: impl Fn(&'a [FilteredRecord<(Name, R)>]) -> Unnest<'a>,
) -> Result<Vec<bool>> {
    let returning = sql!("ON CONFLICT DO NOTHING RETURNING {parent_column}, occurred_at, id", parent_column);
    let mut are_new = Vec::new();
    for rows in chunks_by_size(rows) {
        let insert = columns(rows).insert_into(table, &returning).prepared().rows::<(Text, Timestamptz, Text)>();
        let keys: Vec<(Name, DateTime<Utc>, Name)> = insert.load(connection).await?;
        let mut keys = HashSet::from_iter(keys.iter().map(|(parent, time, id)| (parent, *time, id)));
        are_new.extend(rows.iter().map(|FilteredRecord { record: (parent, record), .. }| {
            let (id, time) = record.identity();
            keys.remove(&(parent, **time, &**id))
        }));
    }
    Ok(are_new)
}
