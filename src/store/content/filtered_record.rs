//! Records on their way into a content store.

use chrono::{DateTime, Utc};
use diesel::sql_types::{Text, Timestamptz};
use diesel_async::RunQueryDsl;
use foldhash::HashSet;

use crate::{
    base::{values::Name, vocabulary::PrivacyLevel},
    policy::privacy::Filtered,
    store::{
        Connection, Result,
        db::{record::Reported, unnest::Unnest},
    },
};

/// The most content of one statement, as the driver copies it several times on its way out.
const HEAVIEST_STATEMENT: usize = 2 << 20;

/// A reported record whose content has been taken out and filtered.
pub struct Cleared<Record> {
    pub record: Record,
    pub content: Filtered,
    pub level: PrivacyLevel,
}

impl<Record> Cleared<Record> {
    pub fn weight(&self) -> usize {
        self.content.json().map_or(0, str::len)
    }
}

pub fn in_statements<Record>(mut rows: &[Cleared<Record>]) -> impl Iterator<Item = &[Cleared<Record>]> {
    std::iter::from_fn(move || {
        let weights = rows.iter().scan(0, |sum, row| Some(std::mem::replace(sum, *sum + row.weight())));
        let count = weights.take_while(|&before| before < HEAVIEST_STATEMENT).count();
        rows.split_off(..count).filter(|taken| !taken.is_empty())
    })
}

/// Inserts records that come with the id of their conversation or run, and says of each whether it was new.
pub(super) async fn insert_children<'a, R: Reported>(
    connection: &mut Connection,
    (table, parent): (&str, &str),
    rows: &'a [Cleared<(Name, R)>],
    columns: impl Fn(&'a [Cleared<(Name, R)>]) -> Unnest<'a>,
) -> Result<Vec<bool>> {
    let (mut are_new, then) = (Vec::new(), format!("ON CONFLICT DO NOTHING RETURNING {parent}, occurred_at, id"));
    for rows in in_statements(rows) {
        let insert = columns(rows).insert_into(table, &then).prepared().rows::<(Text, Timestamptz, Text)>();
        let keys: Vec<(Name, DateTime<Utc>, Name)> = insert.load(connection).await?;
        let mut keys = HashSet::from_iter(keys.iter().map(|(parent, time, id)| (parent, *time, id)));
        are_new.extend(rows.iter().map(|Cleared { record: (parent, record), .. }| {
            let (id, time) = record.identity();
            keys.remove(&(parent, **time, &**id))
        }));
    }
    Ok(are_new)
}
