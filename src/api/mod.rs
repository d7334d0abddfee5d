//! The HTTP interface: a file for each resource.

pub mod http;
mod integrations;
pub mod openapi;
mod operations;
mod v1;

use actix_web::{dev::HttpServiceFactory, web};
use utoipa_actix_web::{OpenApiFactory, service_config::ServiceConfig};

pub use operations::documentation;

/// Takes the handlers, to serve them or to describe them: one list does for both.
pub enum Routes<'a, 'b> {
    Served(&'a mut web::ServiceConfig),
    Described(&'a mut ServiceConfig<'b>),
}

impl Routes<'_, '_> {
    fn service(&mut self, handler: impl HttpServiceFactory + OpenApiFactory + 'static) -> &mut Self {
        match self {
            Self::Served(config) => _ = config.service(handler),
            Self::Described(config) => _ = config.service(handler),
        }
        self
    }
}

/// Routes are tried in order, so the frequent ones come first.
pub fn routes(config: &mut Routes) {
    let resources: [fn(&mut Routes); _] = [
        v1::decisions::routes,
        v1::simulations::routes,
        v1::telemetry::routes,
        integrations::routes,
        v1::approvals::routes,
        v1::governance::routes,
        v1::routing::routes,
        v1::runs::routes,
        v1::conversations::routes,
        v1::evaluations::routes,
        v1::skill_audit::routes,
        v1::actors::routes,
        v1::legal_holds::routes,
        v1::policy::routes,
        v1::catalogue::routes,
        v1::records::routes,
        v1::jobs::routes,
        v1::tokens::routes,
        v1::me::routes,
        v1::budgets::routes,
        v1::audit::routes,
        operations::routes,
    ];
    resources.into_iter().for_each(|register| register(config));
}

/// What nearly every resource's file needs.
mod prelude {
    pub use actix_web::{HttpResponse, delete, get, patch, post, put, web::Data};
    pub use serde::{Deserialize, Serialize};
    pub use utoipa::{IntoParams, ToSchema};
    pub use validator::Validate;

    pub use super::{
        Routes,
        http::{auth::*, *},
    };
    pub use crate::{
        base::values::Name,
        service::{Error, Service},
    };
}
