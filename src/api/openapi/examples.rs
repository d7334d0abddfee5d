//! Shows an example for each operation.

use itertools::Itertools;
use serde_json::Value;

use super::{JSON, children, entries, fields};

/// Real exchanges with the demo installation, which a test replays.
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
