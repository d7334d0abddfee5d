//! The jobs' ticks and their history.

use chrono::{DateTime, Utc};
use diesel::{
    AsChangeset, BoolExpressionMethods, ExpressionMethods, Insertable, QueryDsl, Queryable, Selectable,
    SelectableHelper,
};
use diesel_async::RunQueryDsl;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    base::{
        values::{Name, Timestamp},
        vocabulary::vocabulary,
    },
    policy::{jobs::JobName, retention::Category},
    store::{
        Connection, Result,
        db::{
            columns::{stored_as_json, stored_as_word},
            locks::Lock,
            paging::{Keyed, Seek, Slice, TimeAndId, seek},
            record::now,
            schema::{job_runs, jobs},
            statement::statement,
        },
    },
};

const RUNS_KEPT: i64 = 200;

vocabulary! {
    /// What started a run. `catchUp` makes up for a tick that was missed.
    Trigger { Schedule, CatchUp, Api, Cli }
}

vocabulary! {
    #[schema(as = JobRunStatus)]
    RunOutcome { Running, Succeeded, Failed }
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct CategoryResult {
    pub category: Category,
    pub days: i64,
    /// Null for a window so long that it keeps everything.
    pub cutoff: Option<DateTime<Utc>>,
    /// Conversations, runs or rows. In a dry run, those that would go.
    pub deleted: i64,
    /// The window is that of the last purge, because the key that gave it is missing or broken.
    pub held: bool,
    /// Those past the window that a legal hold kept.
    #[serde(default)]
    #[schema(required)]
    pub kept_by_holds: i64,
    /// The pieces of content that `privacy.contentDays` emptied in rows that stay. A dry run also counts it in rows that would go.
    #[serde(default)]
    #[schema(required)]
    pub emptied: i64,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
pub struct CategoryResults(pub Vec<CategoryResult>);

stored_as_json!(CategoryResults);
stored_as_word!(Trigger, RunOutcome);

#[derive(Debug, Clone, Queryable, Selectable, Insertable, AsChangeset, Serialize, ToSchema)]
#[diesel(table_name = job_runs)]
#[serde(rename_all = "camelCase")]
pub struct JobRun {
    pub id: Name,
    pub job: JobName,
    pub trigger: Trigger,
    pub status: RunOutcome,
    pub dry_run: bool,
    pub started_at: DateTime<Utc>,
    pub finished_at: Option<DateTime<Utc>>,
    #[schema(value_type = Vec<CategoryResult>)]
    pub categories: CategoryResults,
    /// Why it failed.
    pub error: Option<String>,
}

impl Keyed for JobRun {
    type Key = TimeAndId;

    fn key(&self) -> TimeAndId {
        (Timestamp(self.started_at), self.id.clone())
    }
}

#[derive(Queryable)]
pub struct JobState {
    pub name: JobName,
    pub last_tick: DateTime<Utc>,
    /// The start of the last success, or when the job was first seen.
    pub caught_up_at: DateTime<Utc>,
    pub last_success_at: Option<DateTime<Utc>>,
}

/// A job that is new to the database has missed no tick.
pub async fn register(connection: &mut Connection, job: JobName) -> Result<()> {
    let row = (jobs::name.eq(job), jobs::last_tick.eq(now()), jobs::caught_up_at.eq(now()));
    diesel::insert_into(jobs::table).values(row).on_conflict_do_nothing().execute(connection).await?;
    Ok(())
}

pub async fn state(connection: &mut Connection, job: JobName) -> Result<JobState> {
    Ok(jobs::table.find(job).get_result(connection).await?)
}

/// True for the one replica that gets this tick.
pub async fn claim_tick(connection: &mut Connection, job: JobName, tick: DateTime<Utc>) -> Result<bool> {
    let unclaimed = jobs::table.find(job).filter(jobs::last_tick.lt(tick));
    Ok(diesel::update(unclaimed).set(jobs::last_tick.eq(tick)).execute(connection).await? > 0)
}

async fn fail_running(connection: &mut Connection, job: JobName, condition: &str) -> Result<()> {
    let fail = statement(format!(
        "UPDATE job_runs SET status = 'failed', finished_at = now(), error = 'The process or its database connection ended during the run.'
         WHERE job = $1 AND status = 'running' AND {condition}"
    ));
    fail.bind(job).execute(connection).await?;
    Ok(())
}

/// The caller holds the job's lock, so any other run that still shows as running has died.
pub async fn start(connection: &mut Connection, run: &JobRun) -> Result<()> {
    fail_running(connection, run.job, "true").await?;
    diesel::insert_into(job_runs::table).values(run).execute(connection).await?;
    let trim = statement(
        "DELETE FROM job_runs WHERE id IN (SELECT id FROM job_runs WHERE job = $1 ORDER BY started_at DESC OFFSET $2)",
    );
    trim.bind(run.job).bind(RUNS_KEPT).execute(connection).await?;
    Ok(())
}

pub async fn update(connection: &mut Connection, run: &JobRun) -> Result<()> {
    if run.status == RunOutcome::Succeeded && !run.dry_run {
        let success = (jobs::caught_up_at.eq(run.started_at), jobs::last_success_at.eq(run.finished_at));
        diesel::update(jobs::table.find(run.job)).set(success).execute(connection).await?;
    }
    diesel::update(job_runs::table.find(&run.id)).set(run).execute(connection).await?;
    Ok(())
}

pub async fn history(connection: &mut Connection, job: JobName, page: &Seek<TimeAndId>) -> Result<Slice<JobRun>> {
    fail_running(connection, job, &format!("NOT {}", Lock::Job(job).is_held_sql())).await?;
    let of_job = job_runs::table.filter(job_runs::job.eq(job)).into_boxed();
    let query = seek!(of_job, page, newest_first(job_runs::started_at, job_runs::id));
    Ok(Slice::of(query.select(JobRun::as_select()).load(connection).await?, page.limit))
}
