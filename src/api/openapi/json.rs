//! Helpers for walking the OpenAPI document as untyped JSON.

use serde_json::Value;

pub const SCHEMA_PREFIX: &str = "#/components/schemas/";
pub const JSON: &str = "application/json";

/// Returns the name of the schema that `value` refers to.
pub fn referenced_schema(value: &Value) -> Option<&str> {
    value.get("$ref")?.as_str()?.strip_prefix(SCHEMA_PREFIX)
}

pub fn fields(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

pub fn entries(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

/// Returns the values of an object, or the entries of an array.
pub fn children(value: &mut Value) -> Vec<&mut Value> {
    match value {
        Value::Object(fields) => fields.values_mut().collect(),
        Value::Array(entries) => entries.iter_mut().collect(),
        _ => Vec::new(),
    }
}
