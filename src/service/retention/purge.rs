//! Runs a purge job. The schedule, the API and the command line all come here.

use std::{sync::Arc, time::Duration};

use chrono::{DateTime, Utc};
use serde::Deserialize;
use utoipa::ToSchema;
use validator::Validate;

use crate::{
    base::input::or_default,
    policy::{
        callers::Permission,
        jobs::JobName,
        retention::{self, Category, Kept},
        settings::Settings,
        spending::Calendar,
    },
    service::{Caller, Error, Result, Service, finished, notifications::messages::about_failed_job},
    store::{
        self, Database,
        audit::{self, AuditAction, Author, TargetKind},
        budgets,
        db::{
            citus,
            locks::{Lease, Lock},
            record::now,
        },
        retention::{
            jobs::{self, CategoryResult, JobRun, RunOutcome, Trigger},
            purge, windows,
        },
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
    pub async fn purge_detached(
        self: Arc<Self>,
        caller: &Caller,
        job: JobName,
        request: PurgeRequest,
    ) -> Result<JobRun> {
        if request.days.is_some() && !caller.may(Permission::Admin) {
            return Err(Error::Forbidden(
                "`days` needs the scope `admin`, as it can delete what the windows keep.".into(),
            ));
        }
        let by = caller.by.clone();
        finished(tokio::spawn(async move { self.purge(&by, job, request, Trigger::Api, &|_| ()).await })).await
    }

    pub async fn purge(
        &self,
        by: &Author,
        job: JobName,
        request: PurgeRequest,
        trigger: Trigger,
        progress: Progress<'_>,
    ) -> Result<JobRun> {
        let lease = Lease::try_for(&self.purges, Lock::Job(job)).await?.ok_or(Error::JobRunning(job))?;
        let audit_and_run = async {
            let entry = by.did(AuditAction::JobStarted, now()).to(TargetKind::Job, job);
            unless_disk_full(audit::record(&mut *self.purges.connection().await?, &[entry]).await)?;
            self.run_and_record(job, request, trigger, progress).await
        };
        lease.hold(audit_and_run).await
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
        unless_disk_full(jobs::start(&mut *self.purges.connection().await?, &run).await)?;
        run.error = self.run_job(&mut run, request, progress).await.err().map(|error| error.to_string());
        run.status = if run.error.is_some() { RunOutcome::Failed } else { RunOutcome::Succeeded };
        run.finished_at = Some(now());
        let recorded = unless_disk_full(self.record_end(&run).await);
        if let Some(error) = run.error {
            return Err(Error::PurgeFailed(error));
        }
        recorded?;
        let deleted: i64 = run.categories.0.iter().map(|result| result.deleted).sum();
        tracing::info!(%job, %trigger, dry_run = run.dry_run, deleted, "purged");
        Ok(run)
    }

    async fn record_end(&self, run: &JobRun) -> store::Result<()> {
        let mut transaction = self.purges.transaction().await?;
        jobs::update(&mut transaction, run).await?;
        if run.status == RunOutcome::Failed {
            self.notify(&mut transaction, &[&about_failed_job(run)]).await?;
        }
        transaction.commit().await
    }

    async fn run_job(&self, run: &mut JobRun, request: PurgeRequest, progress: Progress<'_>) -> Result<()> {
        self.refresh_settings().await?;
        let (job, settings, database) = (run.job.job(), self.policy().settings.clone(), &self.purges);
        if let Err(cause) = &settings.sources.file {
            return Err(Error::SettingsUnreadable(cause.clone()));
        }
        citus::reach_all_rows(&mut *database.connection().await?).await?;
        for &category in &job.categories {
            // Two jobs can share a category; one waits for the other.
            let lease = loop {
                match Lease::try_for(database, Lock::Category(category)).await? {
                    Some(lease) => break lease,
                    None => tokio::time::sleep(Duration::from_millis(200)).await,
                }
            };
            lease.hold(purge_category(database, run, category, &settings, request, progress)).await?;
            unless_disk_full(jobs::update(&mut *database.connection().await?, run).await)?;
        }
        if job.trims_ledger && !request.dry_run {
            let start = Calendar::ledger_start(run.started_at, settings.budget_time_zone);
            budgets::trim(&mut *database.connection().await?, start, now()).await?;
        }
        if job.trims_audit && !request.dry_run {
            trim_audit(database, &settings, run.started_at).await?;
        }
        Ok(())
    }
}

/// A purge is what frees a full disk, so it goes on without the rows that describe it.
fn unless_disk_full(bookkeeping: store::Result<()>) -> store::Result<()> {
    match bookkeeping {
        Err(error) if error.is_disk_full() => tracing::warn!("the purge goes on without its record: {error}"),
        outcome => outcome?,
    }
    Ok(())
}

fn unknown_window(kept: impl std::fmt::Display) -> Error {
    Error::SettingsUnreadable(format!("the window of {kept} is unknown"))
}

async fn purge_category(
    database: &Database,
    run: &mut JobRun,
    category: Category,
    settings: &Settings,
    request: PurgeRequest,
    progress: Progress<'_>,
) -> Result<()> {
    let remembered = windows::load(&mut *database.connection().await?).await?.windows();
    let window = settings.retention.window(category, &remembered).filter(|_| request.days.is_none());
    let days = request.days.or(window.map(|window| window.days)).ok_or_else(|| unknown_window(category))?;
    let cutoff = retention::cutoff(days, run.started_at);
    let held = window.is_some_and(|window| window.held);
    let result = run.categories.0.push_mut(CategoryResult {
        category,
        days,
        cutoff,
        deleted: 0,
        held,
        kept_by_holds: 0,
        emptied: 0,
    });
    progress(result);
    // A run's `days` is about rows.
    let content = settings.retention.window(Kept::Content, &remembered).ok_or_else(|| unknown_window(Kept::Content))?;
    let content_cutoff = retention::cutoff(content.days, run.started_at);
    if request.dry_run {
        return Ok(count_due(database, result, content_cutoff).await?);
    }

    unless_disk_full(windows::record_start(&mut *database.connection().await?, category, window, cutoff).await)?;
    if let Some(cutoff) = cutoff {
        let mut count = |deleted| {
            result.deleted += deleted;
            progress(result);
        };
        purge::delete_older(database, category, cutoff, &mut count, now()).await?;
        result.kept_by_holds = purge::count_held(&mut *database.connection().await?, category, cutoff).await?;
    }
    let connection = &mut database.connection().await?;
    if let Some(cutoff) = content_cutoff {
        result.emptied = purge::empty_older(connection, category, cutoff).await?;
    }
    Ok(unless_disk_full(windows::record_end(connection, category, now()).await)?)
}

async fn count_due(
    database: &Database,
    result: &mut CategoryResult,
    content_cutoff: Option<DateTime<Utc>>,
) -> store::Result<()> {
    let category = result.category;
    if let Some(cutoff) = result.cutoff {
        result.kept_by_holds = purge::count_held(&mut *database.connection().await?, category, cutoff).await?;
        result.deleted = purge::count_older(database, category, cutoff).await? - result.kept_by_holds;
    }
    if let Some(cutoff) = content_cutoff {
        result.emptied = purge::count_older_content(&mut *database.connection().await?, category, cutoff).await?;
    }
    Ok(())
}

/// A run's `days` does not apply, or one request could clear the record of who made it.
async fn trim_audit(database: &Database, settings: &Settings, now: DateTime<Utc>) -> Result<()> {
    let connection = &mut database.connection().await?;
    let window = settings.retention.window(Kept::Audit, &windows::load(connection).await?.windows());
    let cutoff = retention::cutoff(window.ok_or_else(|| unknown_window(Kept::Audit))?.days, now);
    unless_disk_full(windows::record_start(connection, Kept::Audit, window, cutoff).await)?;
    if let Some(cutoff) = cutoff {
        audit::delete_older(connection, cutoff).await?;
    }
    Ok(unless_disk_full(windows::record_end(connection, Kept::Audit, crate::store::db::record::now()).await)?)
}
