//! Serves the API's own documentation.

use actix_web::{HttpResponse, http::header::ContentType, web};
use utoipa_swagger_ui::{Config, SwaggerUi};

use super::openapi::PUBLISHED;

/// Registers `/openapi.json` and Swagger UI. All of its files are embedded, so it works without internet access.
pub fn documentation(config: &mut web::ServiceConfig) {
    let spec = async || HttpResponse::Ok().insert_header(ContentType::json()).body(PUBLISHED);
    let page = Config::new(["../openapi.json"]).validator_url("none").use_base_layout().default_models_expand_depth(0);
    config.route("/openapi.json", web::get().to(spec));
    config.service(web::redirect("/docs", "docs/")).service(SwaggerUi::new("/docs/{_:.*}").config(page));
}
