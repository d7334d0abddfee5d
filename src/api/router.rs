//! The list of all endpoints.

use super::{Routes, integrations, monitoring, v1};

/// Registers every endpoint. Routes are tried in order, so the frequent ones come first. The OpenAPI document lists
/// them in the same order.
pub fn routes(config: &mut Routes) {
    v1::frequent_routes(config);
    integrations::routes(config);
    v1::other_routes(config);
    monitoring::routes(config);
}
