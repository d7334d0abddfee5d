//! The OpenAPI specification. It comes from the same registration as the routes.

mod directions;
mod examples;
mod operations;
mod published;
mod schemas;

use actix_web::App;
use serde_json::{Value, json};
use utoipa::OpenApi;
use utoipa_actix_web::AppExt;

pub use published::{CONTRACT, PUBLISHED, needs_database, routed_path};

use super::http::{Moment, ProblemDetails};
use crate::{policy::jobs::JobName, store::telemetry::summaries::GroupBy};

#[derive(OpenApi)]
#[openapi(
    info(
        title = "llmgov",
        description = "Governance for LLM applications: may this tool be called, which model serves this call, and what happened.\n\n\
            Bodies are read as JSON whatever their `Content-Type`, and may be packed with gzip or zstd. Unknown fields and parameters are refused. \
            A `blocked` verdict is a 200; errors are RFC 9457 problems. Schemas that end in `Input` are what a request may send.",
    ),
    servers((url = "/", description = "This server")),
    tags(
        (name = "Decisions", description = "Ask before a model call or a tool call. These leave governance events."),
        (name = "Simulations", description = "The same questions, and what a change would do. These write nothing."),
        (name = "Approvals", description = "A person's consent to exactly one tool call."),
        (name = "Budgets", description = "What is spent, and how full each limit is."),
        (name = "Policy", description = "The settings that are really in force."),
        (name = "Routing", description = "Which model serves, and why."),
        (name = "Catalogue", description = "Providers, models, configurations, tools, skills, tasks, users, groups and rules."),
        (name = "Telemetry", description = "Reported model calls and their sums."),
        (name = "Governance", description = "What was refused, observed or sent for approval."),
        (name = "Content", description = "The stores that the privacy level governs, and a person's data."),
        (name = "Jobs", description = "The purges."),
        (name = "Integrations", description = "OpenTelemetry, LiteLLM and MCP."),
        (name = "Tokens", description = "API tokens."),
        (name = "Callers", description = "Who is calling, and who did what."),
        (name = "Operations", description = "Probes and metrics."),
    ),
    components(schemas(ProblemDetails, Moment, GroupBy, JobName)),
)]
struct Frame;

const SCHEMAS: &str = "#/components/schemas/";
const JSON: &str = "application/json";

pub fn specification(examples: &Value) -> Value {
    let (_, generated) = App::new()
        .into_utoipa_app()
        .openapi(Frame::openapi())
        .configure(|config| super::routes(&mut super::Routes::Described(config)))
        .split_for_parts();
    let mut spec = json!(generated);
    if let Some(info) = spec["info"].as_object_mut() {
        info.retain(|key, _| key != "license" && key != "contact");
    }
    operations::complete(&mut spec);
    schemas::name(&mut spec);
    directions::separate(&mut spec);
    schemas::polish(&mut spec);
    examples::add(&mut spec, examples);
    spec
}

/// The specification as the code describes it now.
pub fn generate() -> String {
    format!("{:#}\n", specification(&serde_json::from_str(examples::RECORDED).expect("the examples are JSON")))
}

/// The name of the schema that `value` refers to.
fn referred(value: &Value) -> Option<&str> {
    value.get("$ref")?.as_str()?.strip_prefix(SCHEMAS)
}

fn fields(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

fn entries(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

/// The values of an object, or the entries of an array.
fn children(value: &mut Value) -> Vec<&mut Value> {
    match value {
        Value::Object(fields) => fields.values_mut().collect(),
        Value::Array(entries) => entries.iter_mut().collect(),
        _ => Vec::new(),
    }
}
