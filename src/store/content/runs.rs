//! Stores agent runs.

use diesel::{
    BoolExpressionMethods, ExpressionMethods, OptionalExtension, QueryDsl, SelectableHelper,
    dsl::{AsSelect, SqlTypeOf},
    pg::Pg,
};
use diesel_async::RunQueryDsl;
use itertools::Itertools;

use crate::{
    base::values::Name,
    domain::{
        content::{
            StoredContent,
            runs::{RunContent, RunFacts, RunFilter, RunStatus},
        },
        paging::{Period, Seek, Slice, TimeAndId},
    },
    policy::privacy::Filtered,
    store::{
        Connection, Result,
        db::{
            columns::stored_as_word,
            paging::seek,
            rows::{filter, row},
            schema::runs,
            sql::{Sql, sql},
            statement::statement,
            unnest::unnest,
        },
        privacy::encryption::{ANSWERS, Keyring, RESUME_STATES, Sealer},
    },
};

row!(RunFacts in runs {
    id, configuration, task, actor, queued, status, providers, global_level, records_level, occurred_at,
    last_activity_at, ended_at, answer_bytes, app, version, patched_at,
});

row!(RunContent in runs { answer, resume_state });
filter!(RunFilter for runs { status, configuration, actor });
stored_as_word!(RunStatus);

/// Inserts a run. Returns false if a run with that id already exists.
pub async fn insert(connection: &mut Connection, run: &RunFacts) -> Result<bool> {
    // The fields are destructured so that a new one cannot be forgotten.
    let RunFacts {
        id,
        configuration,
        task,
        actor,
        queued,
        status,
        providers,
        global_level,
        records_level,
        occurred_at,
        last_activity_at,
        ended_at,
        answer_bytes,
        app,
        version,
        patched_at,
    } = run;
    let row = (
        runs::id.eq(id),
        runs::configuration.eq(configuration),
        runs::task.eq(task),
        runs::actor.eq(actor),
        runs::queued.eq(queued),
        runs::status.eq(status),
        runs::providers.eq(providers),
        runs::global_level.eq(global_level),
        runs::records_level.eq(records_level),
        runs::occurred_at.eq(occurred_at),
        runs::last_activity_at.eq(last_activity_at),
        runs::ended_at.eq(ended_at),
        runs::answer_bytes.eq(answer_bytes),
        runs::app.eq(app),
        runs::version.eq(version),
        runs::patched_at.eq(patched_at),
    );
    Ok(diesel::insert_into(runs::table).values(row).on_conflict_do_nothing().execute(connection).await? > 0)
}

/// Locks runs and returns them. Every write to a run takes this lock, so that none can store content while another
/// tightens the run's privacy level. The lock is taken by an update that changes nothing, since Citus has no `FOR
/// UPDATE` across shards.
pub async fn lock(mut connection: &Connection, ids: Vec<&Name>) -> Result<Vec<RunFacts>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    // This is raw SQL because diesel does not keep an update prepared.
    let columns = Sql::of_columns::<RunFacts>()?;
    let lock = statement(sql!("UPDATE runs SET version = version WHERE id = ANY ($1) RETURNING {columns}", columns));
    Ok(lock.bind(ids).prepared().rows::<SqlTypeOf<AsSelect<RunFacts, Pg>>>().load(&mut connection).await?)
}

pub async fn update(connection: &mut Connection, runs: &[&RunFacts]) -> Result<()> {
    let batch = unnest!(runs, |run| {
        id: &run.id,
        status: run.status,
        // The names are joined because arrays of different lengths cannot be bound in one array. No name has a line
        // break.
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
