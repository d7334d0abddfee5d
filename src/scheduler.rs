//! Runs the purge jobs on their schedules, and catches up on runs that were missed.

use std::{sync::Arc, time::Duration};

use chrono::{DateTime, TimeDelta, Utc};
use tokio_cron_scheduler::{Job, JobScheduler};

use crate::{
    domain::jobs::Trigger,
    policy::{jobs::JobName, schedule::Schedule},
    service::Service,
};

/// A tick can be missed even while the server runs, if the database was unreachable or the job was still busy.
const CATCH_UP_INTERVAL: Duration = Duration::from_secs(60);
/// A tick that is more recent than this is left to the scheduler.
const CATCH_UP_DELAY: TimeDelta = TimeDelta::seconds(5);

pub async fn start(service: &Arc<Service>) -> anyhow::Result<JobScheduler> {
    let scheduler = JobScheduler::new().await?;
    for (job, schedule) in service.policy().settings.schedules.clone() {
        tokio::spawn(catch_up_forever(service.clone(), job, schedule.clone()));
        let (service, fields) = (service.clone(), schedule.six_fields().to_owned());
        let on_tick = move |_, _| {
            let (service, tick) = (service.clone(), schedule.latest_tick(service.clock.now()));
            Box::pin(async move { run(&service, job, tick, Trigger::Schedule).await }) as _
        };
        scheduler.add(Job::new_async(fields, on_tick)?).await?;
    }
    scheduler.start().await?;
    Ok(scheduler)
}

async fn catch_up_forever(service: Arc<Service>, job: JobName, schedule: Schedule) {
    let mut until = service.clock.now();
    loop {
        run(&service, job, schedule.latest_tick(until), Trigger::CatchUp).await;
        tokio::time::sleep(CATCH_UP_INTERVAL).await;
        until = service.clock.now() - CATCH_UP_DELAY;
    }
}

async fn run(service: &Service, job: JobName, tick: Option<DateTime<Utc>>, trigger: Trigger) {
    let Some(tick) = tick else { return };
    if let Err(error) = service.jobs.purge_for_tick(job, tick, trigger).await {
        tracing::error!(%job, %trigger, "{error}");
    }
}
