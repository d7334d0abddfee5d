//! The HTTP interface: a file for each resource.

mod actors;
mod catalogue;
pub mod contract;
pub mod conventions;
mod conversations;
mod decisions;
mod evaluations;
mod governance;
mod integrations;
mod jobs;
mod operations;
mod policy;
mod records;
mod routing;
mod runs;
mod simulations;
mod skill_audit;
mod telemetry;
mod tokens;

use utoipa_actix_web::service_config::ServiceConfig;

pub use operations::documentation;

/// Routes are tried in order, so the frequent ones come first.
pub fn routes(config: &mut ServiceConfig) {
    let resources: [fn(&mut ServiceConfig); 17] = [
        decisions::routes,
        simulations::routes,
        telemetry::routes,
        integrations::routes,
        governance::routes,
        routing::routes,
        runs::routes,
        conversations::routes,
        evaluations::routes,
        skill_audit::routes,
        actors::routes,
        policy::routes,
        catalogue::routes,
        records::routes,
        jobs::routes,
        tokens::routes,
        operations::routes,
    ];
    resources.into_iter().for_each(|register| register(config));
}

/// What nearly every resource's file needs.
mod prelude {
    pub use actix_web::{HttpResponse, delete, get, patch, post, put, web::Data};
    pub use serde::{Deserialize, Serialize};
    pub use utoipa::{IntoParams, ToSchema};
    pub use utoipa_actix_web::service_config::ServiceConfig;
    pub use validator::Validate;

    pub use super::conventions::{auth::*, *};
    pub use crate::{
        policy::values::Name,
        service::{Error, Service},
    };
}
