//! The endpoints that explain model routing and list the calls that were routed.

use itertools::Itertools;
use strum::VariantArray;
use utoipa::openapi::{Object, ObjectBuilder, Type};
use validator::ValidationError;

use crate::{
    api::prelude::*,
    base::vocabulary::{Operation, PolicyMode},
    domain::{
        paging::TimeAndId,
        telemetry::calls::{Call, CallFilter, CallQuery},
    },
    policy::routing::{Demand, Explanation},
};

pub fn routes(config: &mut Routes) {
    config.service(explain_routing).service(list_routed_calls);
}

#[derive(Deserialize, IntoParams, Validate)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
struct ExplanationQuery {
    configuration: Name,
    /// The operation to route. Without one, no capability is required beyond the configuration's criteria.
    #[validate(custom(function = "constrains_routing"))]
    #[param(schema_with = constraining_operations_schema, required = false)]
    operation: Option<Operation>,
    /// A policy mode to try out. It applies only to this request.
    policy_mode: Option<PolicyMode>,
}

/// Returns the names of the operations that require a capability of the model.
fn constraining_operations() -> impl Iterator<Item = String> {
    Operation::VARIANTS.iter().filter(|operation| operation.capability().is_some()).map(ToString::to_string)
}

fn constraining_operations_schema() -> Object {
    ObjectBuilder::new().schema_type(Type::String).enum_values(Some(constraining_operations())).build()
}

fn constrains_routing(operation: &Operation) -> std::result::Result<(), ValidationError> {
    let message = || {
        format!("does not constrain routing; leave it out, or use one of `{}`", constraining_operations().join("`, `"))
    };
    operation.capability().map(drop).ok_or_else(|| ValidationError::new("operation").with_message(message().into()))
}

/// Explain which model would serve a call
#[utoipa::path(
    tag = "Routing", security(("token" = ["read"])), params(ExplanationQuery),
    responses(
        (status = 200, description = "The ranking, and why each other model was refused.", body = Explanation),
        (status = 404, description = "The configuration is unknown."),
    ),
)]
#[get("/v1/routing/explanation")]
async fn explain_routing(_: Auth<Read>, service: Data<Service>, Query(query): Query<ExplanationQuery>) -> Result {
    let policy = service.policy();
    let configuration = policy.catalogue.configuration(&query.configuration)?;
    ok(&policy.explain(configuration, query.operation.map(Demand::from).unwrap_or_default(), query.policy_mode))
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct RoutedCalls {
    #[serde(flatten)]
    page: Page<Call>,
    /// Whether telemetry is enabled. While it is not, no new calls are stored.
    telemetry_enabled: bool,
}

/// List the calls whose model was chosen by criteria
///
/// The newest calls come first. The period is the last seven days unless `since` is given.
#[utoipa::path(
    tag = "Routing", security(("token" = ["read"])), params(PeriodQuery, CallFilter, PageQuery),
    responses((status = 200, description = "One page as JSON, or all pages as CSV.", content((RoutedCalls = "application/json"), (String = "text/csv")))),
)]
#[get("/v1/routing/calls")]
async fn list_routed_calls(
    _: Auth<Read>,
    service: Data<Service>,
    within: Within,
    Query(filter): Query<CallFilter>,
    Paging(page): Paging<TimeAndId>,
    format: Format,
) -> Result {
    let telemetry_enabled = service.policy().settings.telemetry_enabled;
    let (query, period) = (CallQuery { filter, routed_only: true }, within.or_last_days(7));
    let fetch = async move |page| service.reports.log::<Call>(&query, period, &page).await;
    paged(page, format, fetch, |page, ()| RoutedCalls { page, telemetry_enabled }).await
}
