//! Runs a purge job. The schedule, the API and the command line all come here.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use serde::Deserialize;
use utoipa::ToSchema;
use validator::Validate;

use super::{Error, Result, Service, finished};
use crate::{
    policy::{
        input::or_default,
        jobs::JobName,
        retention::{self, Category},
        settings::Settings,
        spending::Calendar,
    },
    store::{
        Connection,
        jobs::{self, CategoryResult, JobRun, RunOutcome, Trigger},
        ledger,
        locks::{Lease, Lock},
        purge,
        record::now,
        windows,
    },
};

#[derive(Debug, Clone, Copy, Default, Deserialize, ToSchema, Validate, clap::Args)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PurgeRequest {
    /// Count what would go, and delete nothing
    #[arg(long)]
    #[serde(default, deserialize_with = "or_default")]
    pub dry_run: bool,
    /// Use this window for all of the job's categories, this once
    #[arg(long, value_parser = clap::value_parser!(i64).range(1..))]
    #[validate(range(min = 1, message = "must be 1 or more"))]
    #[schema(minimum = 1)]
    pub days: Option<i64>,
}

type Progress<'a> = &'a (dyn Fn(&CategoryResult) + Send + Sync);

impl Service {
    /// Runs the job to its end, whether or not the caller keeps waiting.
    pub async fn purge_detached(self: Arc<Self>, job: JobName, request: PurgeRequest) -> Result<JobRun> {
        finished(tokio::spawn(async move { self.purge(job, request, Trigger::Api, &|_| ()).await })).await
    }

    pub async fn purge(
        &self,
        job: JobName,
        request: PurgeRequest,
        trigger: Trigger,
        progress: Progress<'_>,
    ) -> Result<JobRun> {
        let lease = Lease::try_for(&self.purges, Lock::Job(job)).await?.ok_or(Error::JobRunning(job))?;
        lease.hold(self.run_and_record(job, request, trigger, progress)).await
    }

    /// Runs the job for this tick, unless another replica has, or the job is running anyway.
    pub async fn purge_for_tick(&self, job: JobName, tick: DateTime<Utc>, trigger: Trigger) -> Result<()> {
        if jobs::state(&mut *self.purges.connection().await?, job).await?.last_tick >= tick {
            return Ok(());
        }
        let Some(lease) = Lease::try_for(&self.purges, Lock::Job(job)).await? else { return Ok(()) };
        let claim_and_run = async {
            if jobs::claim_tick(&mut *self.purges.connection().await?, job, tick).await? {
                self.run_and_record(job, PurgeRequest::default(), trigger, &|_| ()).await?;
            }
            Ok(())
        };
        lease.hold(claim_and_run).await
    }

    async fn run_and_record(
        &self,
        job: JobName,
        request: PurgeRequest,
        trigger: Trigger,
        progress: Progress<'_>,
    ) -> Result<JobRun> {
        let connection = &mut self.purges.connection().await?;
        let mut run = JobRun {
            id: uuid::Uuid::now_v7().into(),
            job,
            trigger,
            status: RunOutcome::Running,
            dry_run: request.dry_run,
            started_at: now(),
            finished_at: None,
            categories: Default::default(),
            error: None,
        };
        jobs::start(connection, &run).await?;
        run.error = self.run(connection, &mut run, request, progress).await.err().map(|error| error.to_string());
        run.status = if run.error.is_some() { RunOutcome::Failed } else { RunOutcome::Succeeded };
        run.finished_at = Some(now());
        let recorded = jobs::update(connection, &run).await;
        if let Some(error) = run.error {
            return Err(Error::PurgeFailed(error));
        }
        recorded?;
        let deleted: i64 = run.categories.0.iter().map(|result| result.deleted).sum();
        tracing::info!(%job, %trigger, dry_run = run.dry_run, deleted, "purged");
        Ok(run)
    }

    async fn run(
        &self,
        connection: &mut Connection,
        run: &mut JobRun,
        request: PurgeRequest,
        progress: Progress<'_>,
    ) -> Result<()> {
        self.refresh_settings().await?;
        let (job, settings) = (run.job.job(), self.policy().settings.clone());
        if let Err(cause) = &settings.sources.file {
            return Err(Error::SettingsUnreadable(cause.clone()));
        }
        for &category in &job.categories {
            // Two jobs can share a category; one waits for the other.
            let lease = Lease::wait_for(&self.purges, Lock::Category(category)).await?;
            lease.hold(purge_category(connection, run, category, &settings, request, progress)).await?;
            jobs::update(connection, run).await?;
        }
        let ledger_start = Calendar::ledger_start(run.started_at, settings.budget_time_zone);
        while job.trims_ledger && !request.dry_run && ledger::trim_batch(connection, ledger_start).await? {}
        Ok(())
    }
}

async fn purge_category(
    connection: &mut Connection,
    run: &mut JobRun,
    category: Category,
    settings: &Settings,
    request: PurgeRequest,
    progress: Progress<'_>,
) -> Result<()> {
    let remembered = windows::load(connection).await?.windows();
    let window = settings.retention.window(category, &remembered).filter(|_| request.days.is_none());
    let days = request.days.or(window.map(|window| window.days));
    let days = days.ok_or_else(|| Error::SettingsUnreadable(format!("the window of {category} is unknown")))?;
    let cutoff = retention::cutoff(days, run.started_at);
    let held = window.is_some_and(|window| window.held);
    let result = run.categories.0.push_mut(CategoryResult { category, days, cutoff, deleted: 0, held });
    let mut count = |deleted| {
        result.deleted += deleted;
        progress(result);
    };
    count(0);

    if !request.dry_run {
        windows::note_start(connection, category, window, cutoff).await?;
    }
    match cutoff {
        Some(cutoff) if request.dry_run => count(purge::count_older(connection, category, cutoff).await?),
        Some(cutoff) => purge::delete_older(connection, category, cutoff, &mut count).await?,
        None => {}
    }
    if !request.dry_run {
        windows::note_end(connection, category).await?;
    }
    Ok(())
}
