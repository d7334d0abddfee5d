//! Adds to each operation what follows from the conventions: its scope, errors, batch forms and example.

use heck::ToLowerCamelCase;
use itertools::Itertools;
use serde_json::{Value, json};
use strum::VariantArray;

use super::{children, entries, fields};
use crate::api::conventions::Code;

/// Real exchanges with the demo installation, which a test replays.
const EXAMPLES: &str = include_str!("../../../openapi/examples.json");
const JSON: &str = "application/json";
const NDJSON: &str = "application/x-ndjson";

pub fn complete(spec: &mut Value) {
    spec["components"]["securitySchemes"] = json!({"token": {
        "type": "http", "scheme": "bearer",
        "description": "An API token. Each operation names the scopes that it accepts; `admin` is accepted everywhere.",
    }});
    let examples: Value = serde_json::from_str(EXAMPLES).expect("the examples are JSON");
    for (path, item) in spec["paths"].as_object_mut().into_iter().flatten() {
        for operation in children(item) {
            operation["operationId"] =
                operation["operationId"].as_str().unwrap_or_default().to_lower_camel_case().into();
            state_scopes(operation);
            accept_batches(operation);
            add_errors(path, operation);
            if let Some(example) = entries(&examples).find(|example| example["operation"] == operation["operationId"]) {
                add_example(operation, example);
            }
        }
    }
}

fn state_scopes(operation: &mut Value) {
    let scopes = entries(&operation["security"]).filter_map(|option| option["token"][0].as_str()).join("` or `");
    let needs = if scopes.is_empty() { "Needs no token.".to_owned() } else { format!("Scope: `{scopes}`.") };
    let description = operation["description"].as_str().into_iter().chain([&*needs]).join("\n\n");
    operation["description"] = description.into();
    if scopes.is_empty() {
        operation["security"] = json!([]);
    }
}

/// A handler marks a batch by naming its record as newline-delimited JSON.
fn accept_batches(operation: &mut Value) {
    let record = operation["requestBody"]["content"][NDJSON]["schema"].clone();
    if !record.is_null() {
        let one_or_many = json!({"oneOf": [record, {"type": "array", "items": record, "maxItems": 10_000}]});
        operation["requestBody"]["content"] = json!({JSON: {"schema": one_or_many}});
        operation["requestBody"]["description"] = "One record, an array of up to 10,000, or newline-delimited JSON. \
            A bad record is rejected alone; the answer is 422 only if all are bad."
            .into();
    }
}

fn add_errors(path: &str, operation: &mut Value) {
    let mut codes = Vec::new();
    if entries(&operation["security"]).next().is_some() {
        codes.extend([Code::Unauthenticated, Code::Forbidden, Code::Invalid]);
    }
    if path.starts_with("/v1/") || path == "/readyz" {
        codes.push(Code::DatabaseUnavailable);
    }
    if path.contains('{') {
        codes.push(Code::NotFound);
    }
    // Whatever edits the catalogue takes both.
    if entries(&operation["parameters"]).any(|parameter| parameter["name"] == "dryRun") {
        let description = "The catalogue's `ETag` as last read. If it has changed since, the answer is 412.";
        let if_match =
            json!({"name": "If-Match", "in": "header", "description": description, "schema": {"type": "string"}});
        operation["parameters"] = entries(&operation["parameters"]).cloned().chain([if_match]).collect();
        codes.push(Code::Outdated);
    }
    if !operation["requestBody"].is_null() {
        codes.extend([Code::Unparsable, Code::BodyTimeout, Code::TooLarge, Code::UnsupportedEncoding]);
    }
    let responses = &mut operation["responses"];
    for status in Code::VARIANTS.iter().filter(|code| codes.contains(code)).map(|code| code.status()) {
        if responses[status.as_str()].is_null() {
            responses[status.as_str()] = json!({"description": meaning(status.as_u16())});
        }
    }
    for (status, response) in
        responses.as_object_mut().into_iter().flatten().filter(|(status, _)| status.as_str() >= "400")
    {
        response["content"] = json!({"application/problem+json": {"schema": {"$ref": "#/components/schemas/Problem"}}});
        if status == "503" {
            response["headers"] =
                json!({"Retry-After": {"description": "Seconds to wait.", "schema": {"type": "integer"}}});
        }
    }
    responses.sort_all_objects();
}

fn meaning(status: u16) -> &'static str {
    match status {
        400 => "The body cannot be parsed.",
        401 => "The token is missing, unknown, revoked or expired.",
        403 => "The token lacks the scope.",
        404 => "There is no such record.",
        408 => "The body arrived too slowly.",
        412 => "The catalogue has changed since the revision in `If-Match`.",
        413 => "The body or the batch is too large.",
        415 => "The `Content-Encoding` is not gzip.",
        422 => "A field or a parameter is not valid; `errors` names each.",
        _ => "The database cannot be reached, or the server is overloaded. Try again.",
    }
}

fn add_example(operation: &mut Value, example: &Value) {
    for parameter in operation.get_mut("parameters").map(children).unwrap_or_default() {
        if let Some(value) = parameter["name"].as_str().and_then(|name| example["parameters"].get(name)) {
            parameter["example"] = value.clone();
        }
    }
    let mut show = |pointer: String, shown: Option<&Value>| {
        let first_form = operation.pointer_mut(&pointer).and_then(|forms| {
            let name = fields(forms).map(|(name, _)| name.clone()).find_or_first(|name| name == JSON)?;
            forms.get_mut(name)
        });
        if let Some((form, shown)) = first_form.zip(shown) {
            form["example"] = shown.clone();
        }
    };
    show("/requestBody/content".into(), example.get("body"));
    show(format!("/responses/{}/content", example["status"]), example.get("response"));
}
