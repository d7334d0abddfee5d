use super::prelude::*;
use crate::{
    service::{
        reports::{GroupBy, ProviderHealth, SummaryRow},
        telemetry::{CallReport, IngestedCalls},
    },
    store::{
        calls::{Call, CallFilter, CallQuery},
        paging::TimeAndId,
    },
};

pub fn routes(config: &mut Routes) {
    config.service(report_calls).service(list_calls).service(get_summary).service(get_provider_health);
}

/// Report model calls
#[utoipa::path(
    tag = "Telemetry", security(("token" = ["runtime"])),
    request_body(content = CallReport, content_type = "application/x-ndjson"),
    responses((status = 200, description = "The good records are committed.", body = IngestedCalls)),
)]
#[post("/v1/telemetry/calls")]
async fn report_calls(_: Auth<Runtime>, service: Data<Service>, Records(batch): Records<CallReport>) -> Result {
    ok(&service.report_calls(batch).await?)
}

/// List model calls
///
/// Newest first.
#[utoipa::path(
    tag = "Telemetry", security(("token" = ["read"])), params(PeriodQuery, CallFilter, PageQuery),
    responses((status = 200, description = "One page; as CSV, all of them.", content((Page<Call> = "application/json"), (String = "text/csv")))),
)]
#[get("/v1/telemetry/calls")]
async fn list_calls(
    _: Auth<Read>,
    service: Data<Service>,
    Within(period): Within,
    Query(filter): Query<CallFilter>,
    Paging(page): Paging<TimeAndId>,
    format: Format,
) -> Result {
    log_response(&service, CallQuery { filter, routed_only: false }, period, page, format, |page: Page<Call>| page)
        .await
}

#[derive(Deserialize, IntoParams, Validate)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
struct SummaryQuery {
    /// `day` unless given.
    group_by: Option<GroupBy>,
}

/// Sum up model calls
///
/// Over the last 30 days unless `since` is given.
#[utoipa::path(
    tag = "Telemetry", security(("token" = ["read"])), params(SummaryQuery, PeriodQuery),
    responses((status = 200, description = "One item for each key that has calls, in the order of the keys.", content((Items<SummaryRow> = "application/json"), (String = "text/csv")))),
)]
#[get("/v1/telemetry/summary")]
async fn get_summary(
    _: Auth<Read>,
    service: Data<Service>,
    Query(query): Query<SummaryQuery>,
    within: Within,
    format: Format,
) -> Result {
    Items::respond(service.summary(query.group_by.unwrap_or(GroupBy::Day), within.or_last_days(30)).await?, format)
}

/// Get each provider's health
///
/// The signal that routing uses, over the last 15 minutes, with its inputs.
#[utoipa::path(
    tag = "Telemetry", security(("token" = ["read"])),
    responses((status = 200, description = "One item for each provider.", content((Items<ProviderHealth> = "application/json"), (String = "text/csv")))),
)]
#[get("/v1/telemetry/provider-health")]
async fn get_provider_health(_: Auth<Read>, service: Data<Service>, format: Format) -> Result {
    Items::respond(service.provider_health().await?, format)
}
