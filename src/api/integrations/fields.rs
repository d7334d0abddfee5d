//! Adapters for other systems' formats. Each reads fields by allow-list, ignores the rest, and
//! leaves every rule to the code that llmgov's own endpoints use.

mod authzen;
mod json_text;
pub mod litellm;
mod mcp;
mod otlp;

use super::prelude::*;
use crate::base::{input::Fault, values::Label};

pub fn routes(config: &mut Routes) {
    authzen::routes(config);
    config
        .service(litellm::hook::judge_litellm_call)
        .service(litellm::guardrail::guard_litellm_call)
        .service(litellm::logs::report_litellm_logs)
        .service(otlp::export_traces);
    config.service(mcp::import_mcp_tools).service(litellm::prices::import_litellm_prices);
}

/// Other systems write an empty string where they have no value.
fn name(field: &str, text: Option<&str>) -> std::result::Result<Option<Name>, Fault> {
    text.filter(|text| !text.is_empty())
        .map(|text| text.parse().map_err(|cause| Fault::at_field(field, cause)))
        .transpose()
}

/// A call that failed early may not know its provider or model, and still counts.
fn name_or_unknown(field: &str, text: Option<&str>) -> std::result::Result<Name, Fault> {
    Ok(name(field, text)?.unwrap_or(Name::UNKNOWN))
}

/// What is no label may be a message, and a message may hold content.
fn error_class(text: Option<&str>) -> Option<Label> {
    text?.parse().ok()
}
