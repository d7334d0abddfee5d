//! Finds what the places have of one person, for the export.

use chrono::{DateTime, Utc};
use diesel::{
    Queryable,
    sql_types::{BigInt, Bool, Nullable, Text, Timestamptz},
};
use diesel_async::RunQueryDsl;
use itertools::Itertools;
use serde::Serialize;
use utoipa::ToSchema;

use super::{
    place::{Record, Shown},
    places::PLACES,
};
use crate::{
    base::values::Name,
    store::{
        Connection, Result,
        db::{
            paging::{Keyed, Seek, Slice},
            statement::statement,
        },
    },
};

/// A record that is the person's, or has something of theirs.
#[derive(Queryable)]
pub struct Share {
    pub id: Name,
    pub is_whole: bool,
}

/// In the order of their ids.
pub async fn shares(connection: &mut Connection, wanted: Record, actor: &Name) -> Result<Vec<Share>> {
    let mut parts = PLACES.iter().filter_map(|place| match place.shown {
        Shown::Whole(record, id) | Shown::Part(record, id) if record == wanted => {
            let is_whole = matches!(place.shown, Shown::Whole(..));
            Some(format!("SELECT DISTINCT {id}, {is_whole} FROM {} WHERE {}", place.table, place.theirs))
        }
        _ => None,
    });
    let all = statement(format!("{} ORDER BY 1", parts.join(" UNION ")));
    Ok(all.bind(actor).rows::<(Text, Bool)>().load(connection).await?)
}

/// A row that names the person, and is otherwise somebody else's or llmgov's own.
#[derive(Queryable, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Mention {
    #[serde(skip)]
    place: i64,
    /// The table, as the retention readout calls it.
    store: String,
    /// As what it names them: `actor`, `approver`, `author` or `subject`.
    role: String,
    id: String,
    occurred_at: DateTime<Utc>,
    /// Such as the audit log's action, or an approver's decision.
    detail: Option<String>,
}

pub type MentionKey = (i64, DateTime<Utc>, String);

impl Keyed for Mention {
    type Key = MentionKey;

    fn key(&self) -> MentionKey {
        (self.place, self.occurred_at, self.id.clone())
    }
}

/// Place by place, oldest first.
pub async fn mentions(connection: &mut Connection, actor: &Name, page: &Seek<MentionKey>) -> Result<Slice<Mention>> {
    let mut parts = PLACES.iter().enumerate().filter_map(|(number, place)| {
        let (Shown::Mention { role, id, time, detail }, table) = (&place.shown, place.table) else { return None };
        Some(format!(
            "SELECT {number}::bigint, '{table}', '{role}', {id}::text COLLATE \"C\", {time}, ({detail})::text COLLATE \"C\"
             FROM {table} WHERE {}",
            place.theirs
        ))
    });
    let behind = statement(format!(
        "SELECT * FROM ({}) mentions (place, store, role, id, time, detail)
         WHERE (place, time, id) > ($2, $3, $4) ORDER BY place, time, id LIMIT $5",
        parts.join(" UNION ALL ")
    ));
    let (place, time, id) = page.after.clone().unwrap_or_default();
    let behind = behind.bind(actor).bind(place).bind(time).bind(id).bind(page.rows_to_fetch());
    let rows = behind.rows::<(BigInt, Text, Text, Text, Timestamptz, Nullable<Text>)>().load(connection).await?;
    Ok(Slice::of(rows, page.limit))
}
