//! The catalogue's records, and the history of their changes.

pub mod denylist;

use chrono::{DateTime, Utc};
use diesel::{
    BoolExpressionMethods, ExpressionMethods, Insertable, QueryDsl, Queryable, Selectable, SelectableHelper,
    dsl::sql,
    sql_types::{BigInt, Bool, Integer, Nullable, Text},
};
use diesel_async::RunQueryDsl;
use itertools::Itertools;
use serde::{Serialize, de::DeserializeOwned};
use utoipa::ToSchema;

use super::{
    Connection, Database, Result, StoreError, Transaction,
    audit::{self, AuditAction, Author, TargetKind},
    db::{
        paging::{HEAVIEST_PAGE, Keyed, Seek, Slice, content_page},
        record::{StoredJson, now, weight_of},
        revisions::Subject,
        schema::{catalogue_changes, catalogue_revisions},
        statement::statement,
        stored_json,
        unnest::unnest,
    },
};
use crate::{
    base::values::Name,
    policy::catalogue::{Action, Catalogue, Change, Kind, Record, RecordReader},
};

/// The changes that the list of revisions shows of each.
const CHANGES_SHOWN: usize = 50;

type RecordRow = (BigInt, Nullable<Text>, Nullable<Text>, Nullable<Text>);

/// The stored catalogue, built on `known` where the history between the two is whole.
/// Each query is one statement, and so sees one state of the database.
pub async fn catch_up(connection: &mut Connection, known: &Catalogue) -> Result<Catalogue> {
    let mut catalogue = records_since(connection, known).await?;
    catalogue.barred = denylist::load(connection).await?;
    Ok(catalogue)
}

async fn records_since(connection: &mut Connection, known: &Catalogue) -> Result<Catalogue> {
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

type LoadedRow = (i64, Option<String>, Option<Name>, Option<String>);

struct Stored<'a>(&'a str);

impl RecordReader for Stored<'_> {
    type Error = serde_json::Error;

    fn read<T: DeserializeOwned + ToSchema>(self) -> serde_json::Result<T> {
        stored_json::from_text(self.0)
    }
}

/// A kind or a field that only a later release knows is passed over. A record that still cannot be
/// read stops the replica, as leaving it out could lift a restriction.
fn build(base: &Catalogue, rows: Vec<LoadedRow>) -> Result<Catalogue> {
    let revision = rows.first().map_or(0, |row| row.0);
    let known = rows.into_iter().filter_map(|(_, kind, id, body)| Some((kind?.parse().ok()?, id?, body)));
    let records = known.map(|(kind, id, body): (Kind, Name, _)| {
        match body.map(|json| Record::from_reader(kind, Stored(&json))).transpose() {
            Ok(record) => Ok((kind, id, record)),
            Err(cause) => Err(StoreError::Unreadable(format!("`{id}` of the catalogue's {kind}: {cause}"))),
        }
    });
    records.process_results(|records| base.with(revision, records))
}

/// Who changed the catalogue, and when.
#[derive(Queryable, Selectable, Insertable, Serialize, ToSchema)]
#[diesel(table_name = catalogue_revisions)]
#[serde(rename_all = "camelCase")]
pub struct Revision {
    pub revision: i64,
    pub changed_at: DateTime<Utc>,
    /// Null for a change that no stored token made.
    pub token_id: Option<Name>,
    /// Null for a change by a person who had signed in.
    pub token_name: Option<String>,
    /// That person.
    pub actor: Option<Name>,
    pub change_count: i64,
}

/// Stores `changes` as the next revision. The caller's transaction holds the revision's lock.
pub async fn save(connection: &mut Connection, changes: &[Change], author: &Author) -> Result<()> {
    let revision = Revision {
        revision: Subject::Catalogue.bump(connection).await?,
        changed_at: now(),
        token_id: author.token.clone(),
        token_name: author.token_name.clone(),
        actor: author.actor.clone(),
        change_count: changes.len() as i64,
    };
    diesel::insert_into(catalogue_revisions::table).values(&revision).execute(connection).await?;
    let json = |record: &Option<Record>| record.as_ref().and_then(|record| serde_json::to_string(record).ok());
    for changes in changes.chunks(2_000) {
        let batch = unnest!(changes, |change| {
            revision: revision.revision,
            kind: change.kind,
            id: &change.id,
            action: change.summary().action,
            before: json(&change.before),
            after: json(&change.after),
        });
        let history = batch.insertion("catalogue_changes");
        let write = batch.then(&format!(
            ", history AS ({history}),
               removed AS (DELETE FROM catalogue_records WHERE (kind, id) IN (SELECT kind, id FROM batch WHERE after IS NULL))
             INSERT INTO catalogue_records (kind, id, body) SELECT kind, id, after FROM batch WHERE after IS NOT NULL
             ON CONFLICT (kind, id) DO UPDATE SET body = excluded.body"
        ));
        write.execute(connection).await?;
    }
    let person = changes.iter().filter(|change| change.kind == Kind::Users).exactly_one().ok().map(|change| &change.id);
    let entry =
        author.did(AuditAction::CatalogueChanged, now()).to(TargetKind::Revision, revision.revision).about(person);
    audit::record(connection, &[entry]).await?;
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
}

#[derive(Serialize, ToSchema)]
pub struct RevisionEntry {
    #[serde(flatten)]
    revision: Revision,
    /// The first 50, or as many of them as fit into 8 MiB. Those about a person who has been erased are gone.
    changes: Vec<RecordChange>,
}

impl Keyed for RevisionEntry {
    type Key = i64;

    fn key(&self) -> i64 {
        self.revision.revision
    }
}

/// Newest first. The page ends early once its changes are as large as a page of content may be.
pub async fn revisions(database: &Database, page: &Seek<i64>) -> Result<Slice<RevisionEntry>> {
    use catalogue_revisions::{revision, table};
    let mut snapshot = database.snapshot().await?;
    let query = table.filter(revision.lt(page.after.unwrap_or(i64::MAX))).order(revision.desc());
    let listed: Vec<Revision> =
        query.limit(page.rows_to_fetch()).select(Revision::as_select()).load(&mut *snapshot).await?;
    let (count, mut entries, mut bytes) = (listed.len(), Vec::new(), 0);
    for listed in listed.into_iter().take(page.limit) {
        let first = Seek { after: None, limit: CHANGES_SHOWN };
        let changes = changes_in(&mut snapshot, ChangesOf::Revision(listed.revision), &first).await?.rows;
        bytes += changes.iter().map(|change| weight_of(&change.before) + weight_of(&change.after)).sum::<usize>();
        if bytes > HEAVIEST_PAGE && !entries.is_empty() {
            break;
        }
        entries.push(RevisionEntry { revision: listed, changes });
    }
    Ok(Slice { next: entries.last().filter(|_| entries.len() < count).map(Keyed::key), rows: entries })
}

/// Whose changes to list.
#[derive(Clone, Copy)]
pub enum ChangesOf<'a> {
    Revision(i64),
    User(&'a Name),
}

type ChangeKey = (i64, Kind, Name);

pub async fn changes(database: &Database, of: ChangesOf<'_>, page: &Seek<ChangeKey>) -> Result<Slice<RecordChange>> {
    changes_in(&mut database.snapshot().await?, of, page).await
}

async fn changes_in(
    snapshot: &mut Transaction,
    of: ChangesOf<'_>,
    page: &Seek<ChangeKey>,
) -> Result<Slice<RecordChange>> {
    use catalogue_changes::{id, kind, revision, table};
    let query = || {
        let mut query = match of {
            ChangesOf::Revision(number) => table.filter(revision.eq(number)).into_boxed(),
            ChangesOf::User(user) => table.filter(kind.eq(Kind::Users).and(id.eq(user))).into_boxed(),
        };
        if let Some((last_revision, last_kind, last_id)) = &page.after {
            let behind = sql::<Bool>("(revision, kind, id) > (").bind::<BigInt, _>(last_revision);
            query =
                query.filter(behind.sql(", ").bind::<Text, _>(last_kind).sql(", ").bind::<Text, _>(last_id).sql(")"));
        }
        query.order((revision, kind, id)).limit(page.rows_to_fetch())
    };
    let size = sql::<Nullable<Integer>>("coalesce(octet_length(before), 0) + coalesce(octet_length(after), 0)");
    content_page!(snapshot, query(), size, RecordChange, page)
}
