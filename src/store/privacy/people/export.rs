//! Finds the records and rows that go into one person's export.

use chrono::{DateTime, Utc};
use diesel::{
    Queryable,
    sql_types::{BigInt, Bool, Nullable, Text, Timestamptz},
};
use diesel_async::RunQueryDsl;

use super::locations::locations_of;
use crate::{
    base::values::Name,
    domain::{
        paging::{Keyed, Seek, Slice},
        people::Mention,
    },
    store::{
        Connection, Result,
        db::{
            sql::{Sql, sql},
            statement::statement,
        },
        tables::{Export, MentionFields, Record},
    },
};

/// A record that belongs to the person wholly or in part.
#[derive(Queryable)]
pub struct Share {
    pub id: Name,
    pub is_whole: bool,
}

/// Returns the person's records of one kind, in the order of their ids.
pub async fn shares(connection: &mut Connection, wanted: Record, person: &Name) -> Result<Vec<Share>> {
    let selects = locations_of(connection, person).await?.into_iter().filter_map(|(table, location)| {
        let (id, is_whole) = match location.export {
            Export::Whole(record, id) if record == wanted => (id, "true"),
            Export::Part(record, id) if record == wanted => (id, "false"),
            _ => return None,
        };
        let condition = location.condition;
        Some(sql!("SELECT DISTINCT {id}, {is_whole} FROM {table} WHERE {condition}", id, is_whole, table, condition))
    });
    let all = statement(sql!("{selects} ORDER BY 1", selects = Sql::join(selects, " UNION ")));
    Ok(all.bind(person).rows::<(Text, Bool)>().load(connection).await?)
}

/// The number of a mention's location, its time and its id.
pub type MentionKey = (i64, DateTime<Utc>, String);

impl Keyed for Mention {
    type Key = MentionKey;

    fn key(&self) -> MentionKey {
        (self.location, self.occurred_at, self.id.clone())
    }
}

/// Lists the mentions of a person location by location, and oldest first within each.
pub async fn mentions(connection: &mut Connection, person: &Name, page: &Seek<MentionKey>) -> Result<Slice<Mention>> {
    let locations = locations_of(connection, person).await?;
    let selects = locations.into_iter().enumerate().filter_map(|(number, (table, location))| {
        let Export::Mention(MentionFields { role, id, time, detail }) = location.export else { return None };
        Some(sql!(
            "SELECT {number}::bigint, '{table}', '{role}', {id}::text COLLATE \"C\", {time}, ({detail})::text COLLATE \"C\"
             FROM {table} WHERE {condition}",
            number,
            table,
            role,
            id,
            time,
            detail,
            condition = location.condition
        ))
    });
    let query = statement(sql!(
        "SELECT * FROM ({selects}) mentions (location, store, role, id, time, detail)
         WHERE (location, time, id) > ($2, $3, $4) ORDER BY location, time, id LIMIT $5",
        selects = Sql::join(selects, " UNION ALL ")
    ));
    let (location, time, id) = page.after.clone().unwrap_or_default();
    let query = query.bind(person).bind(location).bind(time).bind(id).bind(page.rows_to_fetch());
    let rows = query.rows::<(BigInt, Text, Text, Text, Timestamptz, Nullable<Text>)>().load(connection).await?;
    let mention =
        |(location, store, role, id, occurred_at, detail)| Mention { location, store, role, id, occurred_at, detail };
    Ok(Slice::of(rows.into_iter().map(mention), page.limit))
}
