//! The OpenAPI specification. It comes from the same registration as the routes.

mod directions;
mod examples;
mod operations;
mod schemas;

use std::sync::LazyLock;

use actix_web::{App, HttpRequest};
use foldhash::HashMap;
use serde_json::{Value, json};
use utoipa::OpenApi;
use utoipa_actix_web::AppExt;

use super::conventions::{Moment, ProblemDetails};
use crate::{policy::jobs::JobName, service::reports::GroupBy};

#[derive(OpenApi)]
#[openapi(
    info(
        title = "llmgov",
        description = "Governance for LLM applications: may this tool be called, which model serves this call, and what happened.\n\n\
            Bodies are read as JSON whatever their `Content-Type`, and may be gzipped. Unknown fields and parameters are refused. \
            A `blocked` verdict is a 200; errors are RFC 9457 problems. Schemas that end in `Input` are what a request may send.",
    ),
    servers((url = "/", description = "This server")),
    tags(
        (name = "Decisions", description = "Ask before a model call or a tool call. These leave governance events."),
        (name = "Simulations", description = "The same questions, and what a change would do. These write nothing."),
        (name = "Policy", description = "The settings that are really in force."),
        (name = "Routing", description = "Which model serves, and why."),
        (name = "Catalogue", description = "Providers, models, configurations, tools, skills, tasks and users."),
        (name = "Telemetry", description = "Reported model calls and their sums."),
        (name = "Governance", description = "What was refused, observed or sent for approval."),
        (name = "Content", description = "The stores that the privacy level governs, and a person's data."),
        (name = "Jobs", description = "The purges."),
        (name = "Integrations", description = "OpenTelemetry, LiteLLM and MCP."),
        (name = "Tokens", description = "API tokens."),
        (name = "Operations", description = "Probes and metrics."),
    ),
    components(schemas(ProblemDetails, Moment, GroupBy, JobName)),
)]
struct Frame;

const SCHEMAS: &str = "#/components/schemas/";
const JSON: &str = "application/json";

pub fn specification(examples: &Value) -> Value {
    let (_, generated) =
        App::new().into_utoipa_app().openapi(Frame::openapi()).configure(super::routes).split_for_parts();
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

pub static CONTRACT: LazyLock<Contract> = LazyLock::new(Contract::generate);

pub struct Contract {
    pub json: String,
    by_path: HashMap<String, Vec<Operation>>,
}

pub struct Operation {
    pub id: String,
    pub method: String,
    pub query_parameters: Vec<String>,
}

impl Contract {
    fn generate() -> Self {
        let spec = specification(&serde_json::from_str(examples::RECORDED).expect("the examples are JSON"));
        let describe = |(method, operation): (&String, &Value)| Operation {
            id: operation["operationId"].as_str().unwrap_or_default().to_owned(),
            method: method.to_uppercase(),
            query_parameters: (entries(&operation["parameters"]).filter(|parameter| parameter["in"] == "query"))
                .filter_map(|parameter| parameter["name"].as_str().map(str::to_owned))
                .collect(),
        };
        let by_path =
            fields(&spec["paths"]).map(|(path, item)| (path.clone(), fields(item).map(describe).collect())).collect();
        Self { json: format!("{spec:#}\n"), by_path }
    }

    /// The operations of the request's path, whatever their method.
    pub fn operations_at(&self, request: &HttpRequest) -> &[Operation] {
        let found = self.by_path.get(request.path()).or_else(|| self.by_path.get(&request.match_pattern()?));
        found.map_or(&[], Vec::as_slice)
    }

    pub fn operation_of(&self, request: &HttpRequest) -> Option<&Operation> {
        self.operations_at(request).iter().find(|operation| operation.method == request.method().as_str())
    }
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
