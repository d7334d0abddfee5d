use super::prelude::*;
use crate::{
    service::{
        batch::Ingested,
        reports::{BlockRow, DenialRow, EnforcementImpact},
    },
    store::{
        events::{EventFilter, GovernanceEvent},
        paging::TimeAndId,
    },
};

pub fn routes(config: &mut Routes) {
    config
        .service(report_events)
        .service(list_events)
        .service(get_denials)
        .service(get_blocks)
        .service(get_enforcement_impact);
}

/// Report governance events
///
/// For what a runtime decided itself; live decisions record their own.
#[utoipa::path(
    tag = "Governance", security(("token" = ["runtime"])),
    request_body(content = GovernanceEvent, content_type = "application/x-ndjson"),
    responses((status = 200, description = "The good records are committed.", body = Ingested)),
)]
#[post("/v1/governance/events")]
async fn report_events(_: Auth<Runtime>, service: Data<Service>, Records(batch): Records<GovernanceEvent>) -> Result {
    ok(&service.report_events(batch).await?)
}

/// List governance events
///
/// Newest first.
#[utoipa::path(
    tag = "Governance", security(("token" = ["read"])), params(PeriodQuery, EventFilter, PageQuery),
    responses((status = 200, description = "One page; as CSV, all of them.", content((Page<GovernanceEvent> = "application/json"), (String = "text/csv")))),
)]
#[get("/v1/governance/events")]
async fn list_events(
    _: Auth<Read>,
    service: Data<Service>,
    Within(period): Within,
    Query(filter): Query<EventFilter>,
    Paging(page): Paging<TimeAndId>,
    format: Format,
) -> Result {
    log_response(&service, filter, period, page, format, |page: Page<GovernanceEvent>| page).await
}

/// Count tool denials by reason
///
/// Over the last 30 days unless `since` is given.
#[utoipa::path(
    tag = "Governance", security(("token" = ["read"])), params(PeriodQuery),
    responses((status = 200, description = "The most frequent first.", content((Items<DenialRow> = "application/json"), (String = "text/csv")))),
)]
#[get("/v1/governance/denials")]
async fn get_denials(_: Auth<Read>, service: Data<Service>, within: Within, format: Format) -> Result {
    Items::respond(service.denials(within.or_last_days(30)).await?, format)
}

/// Count events by UTC day and decision
///
/// Over the last 30 days unless `since` is given.
#[utoipa::path(
    tag = "Governance", security(("token" = ["read"])), params(PeriodQuery),
    responses((status = 200, description = "The oldest day first.", content((Items<BlockRow> = "application/json"), (String = "text/csv")))),
)]
#[get("/v1/governance/blocks")]
async fn get_blocks(_: Auth<Read>, service: Data<Service>, within: Within, format: Format) -> Result {
    Items::respond(service.blocks(within.or_last_days(30)).await?, format)
}

/// See what `enforce` would remove, and what it did
///
/// Over the last 30 days unless `since` is given.
#[utoipa::path(
    tag = "Governance", security(("token" = ["read"])), params(PeriodQuery),
    responses((status = 200, description = "The findings with their remedies; as CSV, `items` and then `contexts`.", content((EnforcementImpact = "application/json"), (String = "text/csv")))),
)]
#[get("/v1/governance/enforcement-impact")]
async fn get_enforcement_impact(_: Auth<Read>, service: Data<Service>, within: Within, format: Format) -> Result {
    let impact = service.enforcement_impact(within.or_last_days(30)).await?;
    match format {
        Format::Json => ok(&impact),
        Format::Csv => csv_of(impact.items.iter().chain(&impact.contexts)),
    }
}
