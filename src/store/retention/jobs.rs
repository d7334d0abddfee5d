//! The state of the scheduled jobs, and the history of their runs.

use chrono::{DateTime, Utc};
use diesel::{BoolExpressionMethods, ExpressionMethods, QueryDsl, Queryable, deserialize, pg::Pg, sql_types::Bool};
use diesel_async::RunQueryDsl;

use crate::{
    base::values::{Name, Timestamp},
    domain::{
        jobs::{CategoryResults, JobRun, RunOutcome, Trigger},
        paging::{Keyed, Seek, Slice, TimeAndId},
    },
    policy::jobs::JobName,
    store::{
        Connection, Result,
        db::{
            columns::{stored_as_json, stored_as_word},
            locks::Lock,
            paging::seek,
            schema::{job_runs, jobs},
            sql::{Sql, sql},
            statement::statement,
        },
    },
};

const RUNS_KEPT_PER_JOB: i64 = 200;

stored_as_json!(CategoryResults);
stored_as_word!(Trigger, RunOutcome);

impl Queryable<job_runs::SqlType, Pg> for JobRun {
    type Row = (
        Name,
        JobName,
        Trigger,
        RunOutcome,
        bool,
        DateTime<Utc>,
        Option<DateTime<Utc>>,
        CategoryResults,
        Option<String>,
    );

    fn build(row: Self::Row) -> deserialize::Result<Self> {
        let (id, job, trigger, status, dry_run, started_at, finished_at, categories, error) = row;
        Ok(Self { id, job, trigger, status, dry_run, started_at, finished_at, categories, error })
    }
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
    /// The latest scheduled time that a replica has claimed.
    pub last_tick: DateTime<Utc>,
    /// When the last successful run started or, if there has been none, when the job was registered.
    pub caught_up_at: DateTime<Utc>,
    pub last_success_at: Option<DateTime<Utc>>,
}

/// Adds a job that is new to the database, as one that has missed no tick.
pub async fn register(connection: &mut Connection, job: JobName, now: DateTime<Utc>) -> Result<()> {
    let row = (jobs::name.eq(job), jobs::last_tick.eq(now), jobs::caught_up_at.eq(now));
    diesel::insert_into(jobs::table).values(row).on_conflict_do_nothing().execute(connection).await?;
    Ok(())
}

pub async fn state(connection: &mut Connection, job: JobName) -> Result<JobState> {
    Ok(jobs::table.find(job).get_result(connection).await?)
}

/// Returns true to the one replica that gets to run this tick.
pub async fn claim_tick(connection: &mut Connection, job: JobName, tick: DateTime<Utc>) -> Result<bool> {
    let unclaimed = jobs::table.find(job).filter(jobs::last_tick.lt(tick));
    Ok(diesel::update(unclaimed).set(jobs::last_tick.eq(tick)).execute(connection).await? > 0)
}

/// Marks the runs that still show as running as failed, if the SQL condition `has_died` is true.
async fn fail_dead_runs(connection: &mut Connection, job: JobName, has_died: Sql, now: DateTime<Utc>) -> Result<()> {
    let running = job_runs::table.filter(job_runs::job.eq(job)).filter(job_runs::status.eq(RunOutcome::Running));
    let failure = (
        job_runs::status.eq(RunOutcome::Failed),
        job_runs::finished_at.eq(now),
        job_runs::error.eq("The process or its database connection ended during the run."),
    );
    let dead = running.filter(diesel::dsl::sql::<Bool>(has_died.as_str()));
    diesel::update(dead).set(failure).execute(connection).await?;
    Ok(())
}

/// Records a new run. The caller has the job's lock, so any other run that still shows as running has died.
pub async fn start(connection: &mut Connection, run: &JobRun) -> Result<()> {
    fail_dead_runs(connection, run.job, "true".into(), run.started_at).await?;
    let row = (
        job_runs::id.eq(&run.id),
        job_runs::job.eq(run.job),
        job_runs::trigger.eq(run.trigger),
        job_runs::status.eq(run.status),
        job_runs::dry_run.eq(run.dry_run),
        job_runs::started_at.eq(run.started_at),
        job_runs::categories.eq(&run.categories),
    );
    diesel::insert_into(job_runs::table).values(row).execute(connection).await?;
    let trim = statement(
        "DELETE FROM job_runs WHERE id IN (SELECT id FROM job_runs WHERE job = $1 ORDER BY started_at DESC OFFSET $2)",
    );
    trim.bind(run.job).bind(RUNS_KEPT_PER_JOB).execute(connection).await?;
    Ok(())
}

/// Records a run's progress or its end.
pub async fn update(connection: &mut Connection, run: &JobRun) -> Result<()> {
    if run.status == RunOutcome::Succeeded && !run.dry_run {
        let success = (jobs::caught_up_at.eq(run.started_at), jobs::last_success_at.eq(run.finished_at));
        diesel::update(jobs::table.find(run.job)).set(success).execute(connection).await?;
    }
    let progress = (
        job_runs::status.eq(run.status),
        job_runs::categories.eq(&run.categories),
        run.finished_at.map(|time| job_runs::finished_at.eq(time)),
        run.error.as_ref().map(|error| job_runs::error.eq(error)),
    );
    diesel::update(job_runs::table.find(&run.id)).set(progress).execute(connection).await?;
    Ok(())
}

/// Lists a job's runs, newest first. A run that shows as running while nobody has the job's lock is marked as failed.
pub async fn history(
    connection: &mut Connection,
    job: JobName,
    page: &Seek<TimeAndId>,
    now: DateTime<Utc>,
) -> Result<Slice<JobRun>> {
    let is_locked = Lock::Job(job).is_locked_sql();
    fail_dead_runs(connection, job, sql!("NOT {is_locked}", is_locked), now).await?;
    let of_job = job_runs::table.filter(job_runs::job.eq(job)).into_boxed();
    let query = seek!(of_job, page, newest_first(job_runs::started_at, job_runs::id));
    Ok(Slice::of(query.load(connection).await?, page.limit))
}
