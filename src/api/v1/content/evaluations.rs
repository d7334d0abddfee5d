//! The endpoints that store and list the results of model evaluations.

use crate::{
    api::prelude::*,
    domain::{
        content::evaluations::{Evaluation, EvaluationFilter, EvaluationReport},
        paging::TimeAndId,
    },
    service::content::IngestedContent,
};

pub fn routes(config: &mut Routes) {
    config.service(report_evaluations).service(list_evaluations);
}

/// Report evaluation results
///
/// The latest `deterministic` score of each set feeds the model's quality signal.
#[utoipa::path(
    tag = "Content", security(("token" = ["runtime"])),
    request_body(content = EvaluationReport, content_type = "application/x-ndjson"),
    responses((status = 200, description = "The valid records were stored. Any others are listed as rejected.", body = IngestedContent)),
)]
#[post("/v1/evaluations")]
async fn report_evaluations(
    _: Auth<Runtime>,
    service: Data<Service>,
    Records(batch): Records<EvaluationReport>,
) -> Result {
    ok(&service.evaluations.report(batch).await?)
}

/// List evaluation results
///
/// The newest results come first. Only the `content` scope sees their `details`.
#[utoipa::path(
    tag = "Content", security(("token" = ["read"]), ("token" = ["content"])), params(PeriodQuery, EvaluationFilter, PageQuery),
    responses((status = 200, description = "One page of the list.", body = Page<Evaluation>)),
)]
#[get("/v1/evaluations")]
async fn list_evaluations(
    auth: Auth<ReadOrContent>,
    service: Data<Service>,
    Within { period, .. }: Within,
    Query(filter): Query<EvaluationFilter>,
    Paging(page): Paging<TimeAndId>,
) -> Result {
    ok(&Page::from(service.evaluations.list(&auth, &filter, period, &page).await?))
}
