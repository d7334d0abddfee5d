//! Lets one list of handlers drive both the server and the OpenAPI document.

use actix_web::{dev::HttpServiceFactory, web};
use utoipa_actix_web::{OpenApiFactory, service_config::ServiceConfig};

/// The place where handlers are registered.
pub enum Routes<'a, 'b> {
    /// The handlers are added to the HTTP server.
    Served(&'a mut web::ServiceConfig),
    /// The handlers are added to the OpenAPI document.
    Described(&'a mut ServiceConfig<'b>),
}

impl Routes<'_, '_> {
    pub(super) fn service(&mut self, handler: impl HttpServiceFactory + OpenApiFactory + 'static) -> &mut Self {
        match self {
            Self::Served(config) => _ = config.service(handler),
            Self::Described(config) => _ = config.service(handler),
        }
        self
    }
}
