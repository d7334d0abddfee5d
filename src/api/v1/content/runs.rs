use actix_web::http::StatusCode;
use itertools::Itertools;

use crate::{
    api::prelude::*,
    base::input,
    service::{
        Preconditions,
        content::{IngestedContent, NewRun, Run, RunPatch, RunReceipt, RunSummary},
    },
    store::{
        content::{
            run_events::{RunEvent, RunEventReport},
            runs::RunFilter,
        },
        db::paging::{TimeAndId, TimeAndSequence},
        decisions::trails::RunDecision,
    },
};

pub fn routes(config: &mut Routes) {
    config.service(append_run_events).service(start_run).service(update_run);
    config.service(get_run).service(list_run_events).service(list_run_decisions).service(list_runs);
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
async fn start_run(auth: Auth<Runtime>, service: Data<Service>, Json(run, _): Json<NewRun>) -> Result {
    let (is_new, receipt) = service.start_run(&auth, run).await?;
    json(tagged(if is_new { StatusCode::CREATED } else { StatusCode::OK }, receipt.run.facts.version), &receipt)
}

/// The providers in records that may be wrong in any other way. They have taken part in the run all the same.
fn providers_in(body: &[u8]) -> Vec<Name> {
    #[derive(Deserialize)]
    struct Named {
        provider: Option<Name>,
    }
    let records = read_records(body, |text| text.into(), |json| input::deserialize::<Named>(json));
    records.into_iter().flat_map(|batch| batch.records).filter_map(|(_, record)| record.provider).unique().collect()
}

/// Change a run's status, answer or resume state
///
/// With `If-Match`, exactly one of several workers takes up a waiting run.
#[utoipa::path(
    tag = "Content", security(("token" = ["runtime"])), request_body = RunPatch,
    params(("id" = Name, Path), ("If-Match" = Option<String>, Header, description = "The run's `ETag` as last read.")),
    responses(
        (status = 200, description = "The run, with the level that this write was stored at.", body = RunReceipt, headers(("ETag" = String, description = "The run's version."))),
        (status = 409, description = "The run has ended, and cannot change its status or its stored answer."),
        (status = 412, description = "The run has been patched since the version in `If-Match`."),
    ),
)]
#[patch("/v1/runs/{id}")]
async fn update_run(
    auth: Auth<Runtime>,
    service: Data<Service>,
    Id(id): Id,
    terms: Preconditions,
    body: Body,
) -> Result {
    let read = |body: &[u8]| Ok(read_object(body).map_err(|problem| (problem, providers_in(body))));
    match body.parse_bytes(read).await? {
        Ok(patch) => {
            let receipt = service.update_run(&auth, &id, &terms, patch).await?;
            json(tagged(StatusCode::OK, receipt.run.facts.version), &receipt)
        }
        Err((problem, providers)) => {
            service.let_join(&auth, &id, &providers).await.map_err(Problem::from).and(Err(problem))
        }
    }
}

/// Add events to a run
///
/// A provider that an event names, even a rejected one, joins the run. If its level is stricter, what the run has stored is filtered again.
#[utoipa::path(
    tag = "Content", security(("token" = ["runtime"])), params(("id" = Name, Path)),
    request_body(content = RunEventReport, content_type = "application/x-ndjson"),
    responses((status = 200, description = "The good records are committed.", body = IngestedContent)),
)]
#[post("/v1/runs/{id}/events")]
async fn append_run_events(auth: Auth<Runtime>, service: Data<Service>, Id(id): Id, body: Body<Bulk>) -> Result {
    let read = |body: &[u8]| {
        let batch = read_reported::<RunEventReport>(body);
        let is_sound = batch.as_ref().is_ok_and(|batch| batch.rejected.is_empty());
        Ok((batch, if is_sound { Vec::new() } else { providers_in(body) }))
    };
    let (batch, providers) = body.parse_bytes(read).await?;
    service.let_join(&auth, &id, &providers).await?;
    ok(&service.append_run_events(&auth, id, batch?).await?)
}

/// Get a run with its answer and resume state
#[utoipa::path(
    tag = "Content", security(("token" = ["runtime"]), ("token" = ["content"])), params(("id" = Name, Path)),
    responses((status = 200, description = "The run.", body = Run, headers(("ETag" = String, description = "The run's version.")))),
)]
#[get("/v1/runs/{id}")]
async fn get_run(auth: Auth<RuntimeOrContent>, service: Data<Service>, Id(id): Id) -> Result {
    let run = service.run(&auth, &id).await?;
    json(tagged(StatusCode::OK, run.summary.facts.version), &run)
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
    auth: Auth<RuntimeOrContent>,
    service: Data<Service>,
    Id(id): Id,
    Paging(page): Paging<TimeAndSequence>,
) -> Result {
    ok(&Page::from(service.run_events(&auth, &id, &page).await?))
}

/// List a run's trail
///
/// The live tool-call decisions that named the run, oldest first, the blocked ones too. They hold no content.
#[utoipa::path(
    tag = "Decisions", security(("token" = ["runtime"]), ("token" = ["content"])), params(("id" = Name, Path), PageQuery),
    responses((status = 200, description = "One page.", body = Page<RunDecision>)),
)]
#[get("/v1/runs/{id}/decisions")]
async fn list_run_decisions(
    auth: Auth<RuntimeOrContent>,
    service: Data<Service>,
    Id(id): Id,
    Paging(page): Paging<i64>,
) -> Result {
    ok(&Page::from(service.run_decisions(&auth, &id, &page).await?).map(|numbered| numbered.1))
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
    let runs = service.runs(&filter, period, &page).await?;
    let policy = service.policy();
    ok(&Page::from(runs).map(|facts| RunSummary::new(&policy, facts)))
}
