//! The endpoints that list and run the purge jobs.

use crate::{
    api::prelude::*,
    domain::{jobs::JobRun, paging::TimeAndId},
    policy::jobs::JobName,
    service::{PurgeRequest, retention::JobOverview},
};

pub fn routes(config: &mut Routes) {
    config.service(list_jobs).service(run_job).service(list_job_runs);
}

/// List the purge jobs
#[utoipa::path(
    tag = "Jobs", security(("token" = ["read"])),
    responses((status = 200, description = "Each job with its schedule and last run.", body = Items<JobOverview>)),
)]
#[get("/v1/jobs")]
async fn list_jobs(_: Auth<Read>, service: Data<Service>) -> Result {
    ok(&Items { items: service.jobs.overviews().await? })
}

/// Run a purge now
///
/// The purge runs to its end even if the client disconnects. Setting `days` requires the scope `admin`.
#[utoipa::path(
    tag = "Jobs", security(("token" = ["operate"])), params(("name" = JobName, Path)), request_body = Option<PurgeRequest>,
    responses(
        (status = 200, description = "The run succeeded.", body = JobRun),
        (status = 409, description = "The job is running already."),
        (status = 503, description = "The run failed; `detail` names the cause."),
    ),
)]
#[post("/v1/jobs/{name}/runs")]
async fn run_job(auth: Auth<Operate>, service: Data<Service>, Id(job): Id<JobName>, body: Body) -> Result {
    let request = if body.is_absent() { PurgeRequest::default() } else { body.read().await? };
    ok(&service.jobs.clone().purge_detached(&auth, job, request).await?)
}

/// List a job's runs
///
/// The newest runs come first. The last 200 are kept.
#[utoipa::path(
    tag = "Jobs", security(("token" = ["read"])), params(("name" = JobName, Path), PageQuery),
    responses((status = 200, description = "One page of the list.", body = Page<JobRun>)),
)]
#[get("/v1/jobs/{name}/runs")]
async fn list_job_runs(
    _: Auth<Read>,
    service: Data<Service>,
    Id(job): Id<JobName>,
    Paging(page): Paging<TimeAndId>,
) -> Result {
    ok(&Page::from(service.jobs.history(job, &page).await?))
}
