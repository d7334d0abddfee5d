//! The liveness and readiness probes, and the metrics endpoint.

use super::prelude::*;
use crate::base::vocabulary::vocabulary;

pub fn routes(config: &mut Routes) {
    config.service(get_liveness).service(get_readiness).service(get_metrics);
}

vocabulary! { ProbeStatus { Ok } }

#[derive(Serialize, ToSchema)]
struct Probe {
    #[schema(inline)]
    status: ProbeStatus,
}

/// Check that the process is alive
///
/// The answer is 200 even while the database is unreachable.
#[utoipa::path(tag = "Operations", responses((status = 200, description = "The process is alive.", body = Probe)))]
#[get("/healthz")]
async fn get_liveness() -> Result {
    ok(&Probe { status: ProbeStatus::Ok })
}

/// Check that this replica can answer
///
/// After five seconds without the database the answer is 503. The same goes for every endpoint except `/healthz`,
/// `/metrics` and the documentation.
#[utoipa::path(tag = "Operations", responses((status = 200, description = "The replica is ready.", body = Probe)))]
#[get("/readyz")]
async fn get_readiness() -> Result {
    ok(&Probe { status: ProbeStatus::Ok })
}

/// Get metrics for Prometheus
#[utoipa::path(
    tag = "Operations", security(("token" = ["read"])),
    responses((status = 200, description = "This replica's metrics.", body = String, content_type = "application/openmetrics-text")),
)]
#[get("/metrics")]
async fn get_metrics(_: Auth<Read>, service: Data<Service>) -> Result {
    let format = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    Ok(HttpResponse::Ok().content_type(format).body(service.monitoring.render().await))
}
