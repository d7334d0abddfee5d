use crate::{
    api::prelude::*,
    service::{
        EventReport,
        batch::Ingested,
        telemetry::{BlockRow, DenialRow, Impact, Rank, RuleRow},
    },
    store::{
        db::paging::TimeAndId,
        telemetry::{
            event_counts::EventTotals,
            events::{EventFilter, GovernanceEvent},
        },
    },
};

pub fn routes(config: &mut Routes) {
    config
        .service(report_events)
        .service(list_events)
        .service(get_denials)
        .service(get_rule_hits)
        .service(get_blocks)
        .service(get_enforcement_impact);
}

/// Report governance events
///
/// For what a runtime decided itself; live decisions record their own.
#[utoipa::path(
    tag = "Governance", security(("token" = ["runtime"])),
    request_body(content = EventReport, content_type = "application/x-ndjson"),
    responses((status = 200, description = "The good records are committed.", body = Ingested)),
)]
#[post("/v1/governance/events")]
async fn report_events(auth: Auth<Runtime>, service: Data<Service>, Records(batch): Records<EventReport>) -> Result {
    ok(&service.telemetry.report_events(&auth, batch).await?)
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
    paged(
        page,
        format,
        async move |page| service.reports.log::<GovernanceEvent>(&filter, period, &page).await,
        |page, ()| page,
    )
    .await
}

#[derive(Serialize, ToSchema)]
struct DenialRowList {
    #[serde(flatten)]
    page: Page<DenialRow>,
    totals: EventTotals,
}

/// Count tool denials by reason
///
/// Over the last 30 days unless `since` is given.
#[utoipa::path(
    tag = "Governance", security(("token" = ["read"])), params(PeriodQuery, ReportQuery),
    responses((status = 200, description = "The most frequent first.", content((DenialRowList = "application/json"), (String = "text/csv")))),
)]
#[get("/v1/governance/denials")]
async fn get_denials(
    _: Auth<Read>,
    service: Data<Service>,
    within: Within,
    page: ReportPaging<Rank>,
    format: Format,
) -> Result {
    let period = within.or_last_days(30);
    paged(
        page.0,
        format,
        async move |page| service.reports.denials(period, &page).await,
        |page, totals| DenialRowList { page, totals },
    )
    .await
}

#[derive(Serialize, ToSchema)]
struct RuleRowList {
    #[serde(flatten)]
    page: Page<RuleRow>,
    totals: EventTotals,
}

/// Count what each rule blocked, or sent for approval
///
/// Over the last 30 days unless `since` is given. `observed` counts what a rule with `observe` would have blocked.
#[utoipa::path(
    tag = "Governance", security(("token" = ["read"])), params(PeriodQuery, ReportQuery),
    responses((status = 200, description = "The most frequent first.", content((RuleRowList = "application/json"), (String = "text/csv")))),
)]
#[get("/v1/governance/rules")]
async fn get_rule_hits(
    _: Auth<Read>,
    service: Data<Service>,
    within: Within,
    page: ReportPaging<Rank>,
    format: Format,
) -> Result {
    let period = within.or_last_days(30);
    paged(
        page.0,
        format,
        async move |page| service.reports.rule_hits(period, &page).await,
        |page, totals| RuleRowList { page, totals },
    )
    .await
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
    Items::respond(service.reports.blocks(within.or_last_days(30)).await?, format)
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct EnforcementImpact {
    /// Tools above the ceiling, the most frequent first.
    items: Vec<Impact>,
    /// Input context above the ceiling, the most frequent first.
    contexts: Vec<Impact>,
    /// False if a purge has cut into the period.
    evidence_complete: bool,
    /// Null on the last page. `limit` counts both lists together.
    next_cursor: Option<String>,
    totals: EventTotals,
}

/// See what `enforce` would remove, and what it did
///
/// Over the last 30 days unless `since` is given.
#[utoipa::path(
    tag = "Governance", security(("token" = ["read"])), params(PeriodQuery, ReportQuery),
    responses((status = 200, description = "The findings with their remedies; as CSV, `items` and then `contexts`.", content((EnforcementImpact = "application/json"), (String = "text/csv")))),
)]
#[get("/v1/governance/enforcement-impact")]
async fn get_enforcement_impact(
    _: Auth<Read>,
    service: Data<Service>,
    within: Within,
    page: ReportPaging<Rank>,
    format: Format,
) -> Result {
    let period = within.or_last_days(30);
    let evidence_complete = service.reports.has_all_events_of(period).await?;
    let wrap = |Page { items, next_cursor }, totals| {
        let (contexts, items) = Vec::into_iter(items).partition(|impact: &Impact| impact.is_context);
        EnforcementImpact { items, contexts, evidence_complete, next_cursor, totals }
    };
    paged(page.0, format, async move |page| service.reports.enforcement_impact(period, &page).await, wrap).await
}
