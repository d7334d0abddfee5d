//! Implements the OpenID AuthZEN Authorization API 1.0, with the actions of its MCP binding.

mod decision;
mod discovery;
mod evaluation;
mod request;
mod search;

use crate::api::Routes;

pub fn routes(config: &mut Routes) {
    config.service(evaluation::evaluate_access).service(evaluation::evaluate_accesses);
    config.service(search::search_resources).service(discovery::get_authzen_configuration);
}
