//! The catalogue's records, and the history of their changes.

use chrono::{DateTime, Utc};
use diesel::{
    BoolExpressionMethods, ExpressionMethods, Insertable, QueryDsl, Queryable, Selectable, SelectableHelper,
    sql_types::{BigInt, Nullable, Text},
};
use diesel_async::RunQueryDsl;
use itertools::Itertools;
use serde::Serialize;
use utoipa::ToSchema;

use super::{
    Connection, Result, StoreError,
    paging::{Keyed, Seek, Slice},
    record::{StoredJson, now, weight_of},
    revisions::Subject,
    schema::{catalogue_changes, catalogue_revisions},
    statement::{statement, unnest},
};
use crate::policy::{
    catalogue::{Action, Catalogue, Change, Kind, Record},
    values::Name,
};

type RecordRow = (BigInt, Nullable<Text>, Nullable<Text>, Nullable<Text>);

/// The stored catalogue, built on `known` where the history between the two is whole.
/// Each query is one statement, and so sees one state of the database.
pub async fn catch_up(connection: &mut Connection, known: &Catalogue) -> Result<Catalogue> {
    let changes = statement(
        "WITH changes AS (SELECT * FROM catalogue_changes WHERE revision > $1)
         SELECT head.revision, kind, id, after FROM revisions head LEFT JOIN changes ON true
         WHERE subject = 'catalogue' AND head.revision >= $1 AND $1 > 0
           AND (SELECT count(*) FROM changes) = (SELECT coalesce(sum(change_count), 0) FROM catalogue_revisions WHERE revision > $1)
         ORDER BY changes.revision",
    );
    let rows = changes.bind(known.revision).rows::<RecordRow>().load(connection).await?;
    if !rows.is_empty() {
        return build(known, rows);
    }
    let everything = statement(
        "SELECT revision, kind, id, body FROM revisions LEFT JOIN catalogue_records ON true WHERE subject = 'catalogue'",
    );
    build(&Catalogue::default(), everything.rows::<RecordRow>().load(connection).await?)
}

type LoadedRow = (i64, Option<Kind>, Option<Name>, Option<String>);

fn build(base: &Catalogue, rows: Vec<LoadedRow>) -> Result<Catalogue> {
    let revision = rows.first().map_or(0, |row| row.0);
    let records =
        rows.into_iter().filter_map(|(_, kind, id, body)| Some((kind?, id?, body))).map(|(kind, id, body)| match body
            .map(|json| Record::read(kind, &json))
        {
            None => Ok((kind, id, None)),
            Some((record, faults)) if faults.is_empty() => Ok((kind, id, record)),
            Some((_, faults)) => Err(StoreError::Unreadable(format!("`{id}` of the {kind}: {faults:?}"))),
        });
    records.process_results(|records| base.with(revision, records))
}

/// Who changed the catalogue, and when.
#[derive(Queryable, Insertable, Serialize, ToSchema)]
#[diesel(table_name = catalogue_revisions)]
#[serde(rename_all = "camelCase")]
pub struct Revision {
    pub revision: i64,
    pub changed_at: DateTime<Utc>,
    /// Null for a change that no stored token made.
    pub token_id: Option<Name>,
    pub token_name: String,
    pub change_count: i64,
}

impl Keyed for Revision {
    type Key = i64;

    fn key(&self) -> i64 {
        self.revision
    }
}

/// Who makes a change.
#[derive(Debug, Clone)]
pub struct Author {
    pub token_id: Option<Name>,
    pub name: String,
}

impl Author {
    pub fn named(name: &str) -> Self {
        Self { token_id: None, name: name.to_owned() }
    }
}

/// Stores `changes` as the next revision. The caller's transaction holds the revision's lock.
pub async fn save(connection: &mut Connection, changes: &[Change], author: &Author) -> Result<()> {
    let revision = Revision {
        revision: Subject::Catalogue.bump(connection).await?,
        changed_at: now(),
        token_id: author.token_id.clone(),
        token_name: author.name.clone(),
        change_count: changes.len() as i64,
    };
    diesel::insert_into(catalogue_revisions::table).values(&revision).execute(connection).await?;
    let json = |record: &Option<Record>| record.as_ref().and_then(|record| serde_json::to_string(record).ok());
    for changes in changes.chunks(2_000) {
        let write = unnest!(
            changes,
            |change| { kind: change.kind, id: &change.id, action: change.summary().action, before: json(&change.before), after: json(&change.after) },
            ", history AS (INSERT INTO catalogue_changes SELECT $6, * FROM batch),
               removed AS (DELETE FROM catalogue_records WHERE (kind, id) IN (SELECT kind, id FROM batch WHERE after IS NULL))
             INSERT INTO catalogue_records SELECT kind, id, after FROM batch WHERE after IS NOT NULL
             ON CONFLICT (kind, id) DO UPDATE SET body = excluded.body"
        );
        write.bind(revision.revision).execute(connection).await?;
    }
    Ok(())
}

/// One record before and after a revision.
#[derive(Queryable, Selectable, Serialize, ToSchema)]
#[diesel(table_name = catalogue_changes)]
pub struct RecordChange {
    pub revision: i64,
    pub kind: Kind,
    pub id: Name,
    pub action: Action,
    #[schema(value_type = Option<Record>)]
    pub before: Option<StoredJson>,
    #[schema(value_type = Option<Record>)]
    pub after: Option<StoredJson>,
}

impl Keyed for RecordChange {
    type Key = (i64, Kind, Name);

    fn key(&self) -> Self::Key {
        (self.revision, self.kind, self.id.clone())
    }

    fn weight(&self) -> usize {
        weight_of(&self.before) + weight_of(&self.after)
    }
}

pub async fn revisions(connection: &mut Connection, page: &Seek<i64>) -> Result<Slice<Revision>> {
    use catalogue_revisions::{revision, table};
    let query =
        table.filter(revision.lt(page.after.unwrap_or(i64::MAX))).order(revision.desc()).limit(page.rows_to_fetch());
    Slice::read(query.load_stream(connection).await?, page.limit).await
}

/// Whose changes to list.
pub enum ChangesOf<'a> {
    Revision(i64),
    User(&'a Name),
}

pub async fn changes(
    connection: &mut Connection,
    of: ChangesOf<'_>,
    page: &Seek<(i64, Kind, Name)>,
) -> Result<Slice<RecordChange>> {
    use catalogue_changes::{id, kind, revision, table};
    let mut query = match of {
        ChangesOf::Revision(number) => table.filter(revision.eq(number)).into_boxed(),
        ChangesOf::User(user) => table.filter(kind.eq(Kind::Users).and(id.eq(user))).into_boxed(),
    };
    if let Some((last_revision, last_kind, last_id)) = &page.after {
        let behind =
            diesel::dsl::sql::<diesel::sql_types::Bool>("(revision, kind, id) > (").bind::<BigInt, _>(last_revision);
        query = query.filter(behind.sql(", ").bind::<Text, _>(last_kind).sql(", ").bind::<Text, _>(last_id).sql(")"));
    }
    let query = query.select(RecordChange::as_select()).order((revision, kind, id)).limit(page.rows_to_fetch());
    Slice::read(query.load_stream(connection).await?, page.limit).await
}
