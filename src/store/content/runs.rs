//! Agent runs.

use chrono::{DateTime, Utc};
use diesel::{
    BoolExpressionMethods, ExpressionMethods, Insertable, OptionalExtension, QueryDsl, Queryable, Selectable,
    SelectableHelper,
    dsl::{AsSelect, SqlTypeOf},
    pg::{Pg, PgQueryBuilder},
    query_builder::{QueryBuilder, QueryFragment},
};
use diesel_async::RunQueryDsl;
use itertools::Itertools;
use serde::Serialize;
use utoipa::ToSchema;

use crate::{
    base::{
        values::{Name, Timestamp},
        vocabulary::{PrivacyLevel, vocabulary},
    },
    policy::privacy::{Filtered, Levels},
    store::{
        Connection, Result,
        db::{
            columns::stored_as_word,
            paging::{Keyed, Period, Seek, Slice, TimeAndId, filter, seek},
            schema::runs,
            statement::statement,
            unnest::unnest,
        },
        privacy::encryption::{ANSWERS, Keyring, RESUME_STATES, Sealer, StoredContent},
    },
};

vocabulary! {
    RunStatus { Queued, Running, WaitingForApproval, WaitingForInput, Completed, Failed, Cancelled }
}

stored_as_word!(RunStatus);

impl RunStatus {
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Completed | Self::Failed | Self::Cancelled)
    }
}

/// A run without its content.
#[derive(PartialEq, Debug, Clone, Queryable, Selectable, Insertable, Serialize, ToSchema)]
#[diesel(table_name = runs)]
#[serde(rename_all = "camelCase")]
pub struct RunFacts {
    pub id: Name,
    pub configuration: Name,
    pub task: Option<Name>,
    pub actor: Option<Name>,
    pub queued: bool,
    pub status: RunStatus,
    /// The providers that have taken part so far.
    pub providers: Vec<Name>,
    #[serde(skip)]
    pub global_level: PrivacyLevel,
    #[serde(skip)]
    pub records_level: PrivacyLevel,
    pub occurred_at: DateTime<Utc>,
    pub last_activity_at: DateTime<Utc>,
    pub ended_at: Option<DateTime<Utc>>,
    /// The size of the answer as it arrived, stored or not.
    pub answer_bytes: Option<i32>,
    /// The application that it belongs to.
    pub app: Name,
    /// Counts the patches; it is the run's `ETag`.
    pub version: i64,
    /// The `occurredAt` of the latest patch that was applied.
    #[serde(skip)]
    pub patched_at: Option<DateTime<Utc>>,
}

impl RunFacts {
    pub fn levels(&self) -> Levels {
        Levels { global: self.global_level, records: self.records_level }
    }

    /// A run never ends before its latest activity, or a purge could take what was written today.
    pub fn note_activity(&mut self, time: DateTime<Utc>) {
        self.last_activity_at = self.last_activity_at.max(time);
        self.ended_at = self.status.has_ended().then_some(self.last_activity_at);
    }

    /// A run's level never loosens.
    pub fn tighten(&mut self, levels: Levels) {
        Levels { global: self.global_level, records: self.records_level } = self.levels().and(levels);
    }
}

impl Keyed for RunFacts {
    type Key = TimeAndId;

    fn key(&self) -> TimeAndId {
        (Timestamp(self.occurred_at), self.id.clone())
    }
}

#[derive(Default, Queryable, Selectable, Serialize, ToSchema)]
#[diesel(table_name = runs)]
#[serde(rename_all = "camelCase")]
pub struct RunContent {
    /// Null if there is none, or it was dropped.
    pub answer: Option<StoredContent>,
    /// Null once the run has ended.
    pub resume_state: Option<StoredContent>,
}

filter!(RunFilter for runs { status: RunStatus, configuration: Name, actor: Name });

/// False if a run with that id exists.
pub async fn insert(connection: &mut Connection, run: &RunFacts) -> Result<bool> {
    Ok(diesel::insert_into(runs::table).values(run).on_conflict_do_nothing().execute(connection).await? > 0)
}

/// Every write to a run holds its lock, so none can put content back while another tightens it. It is taken by an
/// update that changes nothing, since Citus has no `FOR UPDATE` across shards.
pub async fn lock(mut connection: &Connection, ids: Vec<&Name>) -> Result<Vec<RunFacts>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    // By hand, since diesel keeps no update prepared.
    let mut columns = PgQueryBuilder::new();
    RunFacts::as_select().to_sql(&mut columns, &Pg)?;
    let lock =
        statement(format!("UPDATE runs SET version = version WHERE id = ANY ($1) RETURNING {}", columns.finish()));
    Ok(lock.bind(ids).prepared().rows::<SqlTypeOf<AsSelect<RunFacts, Pg>>>().load(&mut connection).await?)
}

pub async fn update(connection: &mut Connection, runs: &[&RunFacts]) -> Result<()> {
    let batch = unnest!(runs, |run| {
        id: &run.id,
        status: run.status,
        // No name has a line break, and arrays of different lengths cannot be bound in an array.
        providers: run.providers.iter().join("\n"),
        global_level: run.global_level,
        records_level: run.records_level,
        last_activity_at: run.last_activity_at,
        ended_at: run.ended_at,
        answer_bytes: run.answer_bytes,
        version: run.version,
        patched_at: run.patched_at,
    });
    let update = batch.then(
        "UPDATE runs r SET status = b.status, providers = string_to_array(b.providers, E'\\n'), global_level = b.global_level,
             records_level = b.records_level, last_activity_at = b.last_activity_at, ended_at = b.ended_at,
             answer_bytes = b.answer_bytes, version = b.version, patched_at = b.patched_at
         FROM batch b WHERE r.id = b.id AND r.id = ANY ($1)",
    );
    update.prepared().execute(connection).await?;
    Ok(())
}

pub async fn answer(connection: &mut Connection, keys: &Keyring, id: &Name) -> Result<Option<StoredContent>> {
    let mut answer = runs::table.find(id).select(runs::answer).get_result(connection).await?;
    keys.open(ANSWERS.of(id), &mut answer).map(|()| answer)
}

pub async fn set_answer(connection: &mut Connection, sealer: &Sealer, id: &Name, answer: &Filtered) -> Result<()> {
    let answer = sealer.seal(ANSWERS.of(id), answer.json());
    diesel::update(runs::table.find(id)).set(runs::answer.eq(answer.as_deref())).execute(connection).await?;
    Ok(())
}

pub async fn set_resume_state(connection: &mut Connection, sealer: &Sealer, id: &Name, state: &Filtered) -> Result<()> {
    let state = sealer.seal(RESUME_STATES.of(id), state.json());
    diesel::update(runs::table.find(id)).set(runs::resume_state.eq(state.as_deref())).execute(connection).await?;
    Ok(())
}

pub async fn facts(connection: &mut Connection, id: &Name) -> Result<Option<RunFacts>> {
    Ok(runs::table.find(id).select(RunFacts::as_select()).get_result(connection).await.optional()?)
}

pub async fn get(connection: &mut Connection, keys: &Keyring, id: &Name) -> Result<Option<(RunFacts, RunContent)>> {
    let query = runs::table.find(id).select((RunFacts::as_select(), RunContent::as_select()));
    let mut found: Option<(RunFacts, RunContent)> = query.get_result(connection).await.optional()?;
    if let Some((_, content)) = &mut found {
        keys.open(ANSWERS.of(id), &mut content.answer)?;
        keys.open(RESUME_STATES.of(id), &mut content.resume_state)?;
    }
    Ok(found)
}

pub async fn list(
    connection: &mut Connection,
    filter: &RunFilter,
    period: Period,
    page: &Seek<TimeAndId>,
) -> Result<Slice<RunFacts>> {
    let query = seek!(filter.query(period), page, newest_first(runs::occurred_at, runs::id));
    Ok(Slice::of(query.select(RunFacts::as_select()).load(connection).await?, page.limit))
}
