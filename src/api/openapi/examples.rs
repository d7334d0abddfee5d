//! Adds a recorded example to each operation.

use itertools::Itertools;
use serde_json::Value;

use super::json::{JSON, children, entries, fields};

/// Real requests to the demo installation and their responses. A test replays them.
pub const RECORDED: &str = include_str!("../../../openapi/examples.json");

pub fn add(spec: &mut Value, examples: &Value) {
    for operation in children(&mut spec["paths"]).into_iter().flat_map(children) {
        if let Some(example) = entries(examples).find(|example| example["operation"] == operation["operationId"]) {
            add_to(operation, example);
        }
    }
}

fn add_to(operation: &mut Value, example: &Value) {
    for parameter in operation.get_mut("parameters").map(children).unwrap_or_default() {
        if let Some(value) = parameter["name"].as_str().and_then(|name| example["parameters"].get(name)) {
            parameter["example"] = value.clone();
        }
    }
    let mut set_example = |pointer: String, example_body: Option<&Value>| {
        let preferred = operation.pointer_mut(&pointer).and_then(|media_types| {
            let name = fields(media_types).map(|(name, _)| name.clone()).find_or_first(|name| name == JSON)?;
            media_types.get_mut(name)
        });
        if let Some((media_type, example_body)) = preferred.zip(example_body) {
            media_type["example"] = example_body.clone();
        }
    };
    set_example("/requestBody/content".into(), example.get("body"));
    set_example(format!("/responses/{}/content", example["status"]), example.get("response"));
}
