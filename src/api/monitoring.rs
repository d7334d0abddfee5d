//! Probes, metrics and the API's own documentation.

use actix_web::{http::header::ContentType, web};
use utoipa_swagger_ui::{Config, SwaggerUi};

use super::{openapi::PUBLISHED, prelude::*};
use crate::base::vocabulary::vocabulary;

pub fn routes(config: &mut Routes) {
    config.service(get_liveness).service(get_readiness).service(get_metrics);
}

/// `/openapi.json`, and Swagger UI with all of its files, so that it needs no network.
pub fn documentation(config: &mut web::ServiceConfig) {
    let spec = async || HttpResponse::Ok().insert_header(ContentType::json()).body(PUBLISHED);
    let page = Config::new(["../openapi.json"]).validator_url("none").use_base_layout().default_models_expand_depth(0);
    config.route("/openapi.json", web::get().to(spec));
    config.service(web::redirect("/docs", "docs/")).service(SwaggerUi::new("/docs/{_:.*}").config(page));
}

vocabulary! { ProbeStatus { Ok } }

#[derive(Serialize, ToSchema)]
struct Probe {
    #[schema(inline)]
    status: ProbeStatus,
}

/// Check that the process is alive
///
/// It stays 200 without the database.
#[utoipa::path(tag = "Operations", responses((status = 200, description = "It is.", body = Probe)))]
#[get("/healthz")]
async fn get_liveness() -> Result {
    ok(&Probe { status: ProbeStatus::Ok })
}

/// Check that this replica can answer
///
/// It is 503 after five seconds without the database, as is all but `/healthz`, `/metrics` and the documentation.
#[utoipa::path(tag = "Operations", responses((status = 200, description = "It can.", body = Probe)))]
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
    Ok(HttpResponse::Ok().content_type(format).body(service.render_metrics().await))
}
