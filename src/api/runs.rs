use super::prelude::*;
use crate::{
    service::content::{IngestedContent, NewRun, RunPatch, RunReceipt, RunSummary},
    store::{
        content::{
            run_events::{self, RunEvent, RunEventReport},
            runs::{self, RunContent, RunFilter},
        },
        paging::{TimeAndId, TimeAndSequence},
        record::weight_of,
    },
};

pub fn routes(config: &mut Routes) {
    config.service(append_run_events).service(start_run).service(update_run);
    config.service(get_run).service(list_run_events).service(list_runs);
}

/// Start a run
///
/// An unknown configuration, task or provider is accepted, but its level cannot be read, so a write that
/// depends on it keeps no content.
#[utoipa::path(
    tag = "Content", security(("token" = ["runtime"])), request_body = NewRun,
    responses(
        (status = 201, description = "The new run.", body = RunReceipt),
        (status = 200, description = "The same run had been started before.", body = RunReceipt),
        (status = 409, description = "A different run has that id."),
    ),
)]
#[post("/v1/runs")]
async fn start_run(_: Auth<Runtime>, service: Data<Service>, Json(run, _): Json<NewRun>) -> Result {
    let (is_new, receipt) = service.start_run(run).await?;
    json(if is_new { HttpResponse::Created() } else { HttpResponse::Ok() }, &receipt)
}

/// Change a run's status, answer or resume state
#[utoipa::path(
    tag = "Content", security(("token" = ["runtime"])), params(("id" = Name, Path)), request_body = RunPatch,
    responses(
        (status = 200, description = "The run, with the level that this write was stored at.", body = RunReceipt),
        (status = 409, description = "The run has ended, and cannot change its status."),
    ),
)]
#[patch("/v1/runs/{id}")]
async fn update_run(_: Auth<Runtime>, service: Data<Service>, Id(id): Id, Json(patch, _): Json<RunPatch>) -> Result {
    ok(&service.update_run(&id, patch).await?)
}

/// Add events to a run
///
/// A provider that an event names joins the run. If its level is stricter, what the run has stored is filtered again.
#[utoipa::path(
    tag = "Content", security(("token" = ["runtime"])), params(("id" = Name, Path)),
    request_body(content = RunEventReport, content_type = "application/x-ndjson"),
    responses((status = 200, description = "The good records are committed.", body = IngestedContent)),
)]
#[post("/v1/runs/{id}/events")]
async fn append_run_events(
    _: Auth<Runtime>,
    service: Data<Service>,
    Id(id): Id,
    Records(batch): Records<RunEventReport>,
) -> Result {
    ok(&service.append_run_events(&id, batch).await?)
}

#[derive(Serialize, ToSchema)]
pub struct Run {
    #[serde(flatten)]
    summary: RunSummary,
    #[serde(flatten)]
    content: RunContent,
}

pub async fn find_run(service: &Service, id: &Name) -> Result<Option<Run>> {
    let mut connection = service.database.connection().await?;
    let Some((facts, content)) = runs::get(&mut connection, id).await? else { return Ok(None) };
    connection.release(weight_of(&content.answer) + weight_of(&content.resume_state));
    Ok(Some(Run { summary: RunSummary::new(&service.policy(), facts), content }))
}

/// Get a run with its answer and resume state
#[utoipa::path(
    tag = "Content", security(("token" = ["runtime"]), ("token" = ["content"])), params(("id" = Name, Path)),
    responses((status = 200, description = "The run.", body = Run)),
)]
#[get("/v1/runs/{id}")]
async fn get_run(_: Auth<RuntimeOrContent>, service: Data<Service>, Id(id): Id) -> Result {
    ok(&find_run(&service, &id).await?.ok_or(Error::NotFound("run", id))?)
}

/// List a run's events
///
/// Oldest first.
#[utoipa::path(
    tag = "Content", security(("token" = ["runtime"]), ("token" = ["content"])), params(("id" = Name, Path), PageQuery),
    responses((status = 200, description = "One page.", body = Page<RunEvent>)),
)]
#[get("/v1/runs/{id}/events")]
async fn list_run_events(
    _: Auth<RuntimeOrContent>,
    service: Data<Service>,
    Id(id): Id,
    Paging(page): Paging<TimeAndSequence>,
) -> Result {
    let events = service.database.page(async |connection| run_events::list(connection, &id, &page).await).await?;
    if events.rows.is_empty() && !runs::exists(&mut *service.database.connection().await?, &id).await? {
        return Err(Error::NotFound("run", id).into());
    }
    ok(&Page::from(events))
}

/// List runs
///
/// Newest first, without their content.
#[utoipa::path(
    tag = "Content", security(("token" = ["content"])), params(PeriodQuery, RunFilter, PageQuery),
    responses((status = 200, description = "One page.", body = Page<RunSummary>)),
)]
#[get("/v1/runs")]
async fn list_runs(
    _: Auth<Content>,
    service: Data<Service>,
    Within(period): Within,
    Query(filter): Query<RunFilter>,
    Paging(page): Paging<TimeAndId>,
) -> Result {
    let runs = service.database.page(async |connection| runs::list(connection, &filter, period, &page).await).await?;
    let policy = service.policy();
    ok(&Page::from(runs).map(|facts| RunSummary::new(&policy, facts)))
}
