//! Reads stored JSON leniently. Unlike a request, it is not validated against today's rules, and a field that only a
//! later release knows is ignored.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use utoipa::ToSchema;

pub fn from_text<T: DeserializeOwned + ToSchema>(json: &str) -> serde_json::Result<T> {
    serde_json::from_str(json).or_else(|_| from_value(serde_json::from_str(json)?))
}

pub fn from_value<T: DeserializeOwned + ToSchema>(mut value: Value) -> serde_json::Result<T> {
    T::deserialize(&value).or_else(|_| {
        let mut named = Vec::new();
        T::schemas(&mut named);
        let named = named.into_iter().map(|(name, schema)| (name, json!(schema))).collect();
        keep_known_fields(&mut value, &json!(T::schema()), &named);
        T::deserialize(&value)
    })
}

/// Removes the fields that `schema` does not list. `named` has the schemas that it may refer to.
fn keep_known_fields(value: &mut Value, schema: &Value, named: &BTreeMap<String, Value>) {
    let referred = schema["$ref"].as_str().and_then(|reference| named.get(reference.rsplit('/').next()?));
    for inner in referred.into_iter().chain(schema["oneOf"].as_array().into_iter().flatten()) {
        keep_known_fields(value, inner, named);
    }
    match (value, schema["properties"].as_object()) {
        (Value::Object(fields), Some(known)) => {
            fields.retain(|name, _| known.contains_key(name));
            for (name, field) in fields {
                keep_known_fields(field, &known[name], named);
            }
        }
        (Value::Array(entries), _) if schema["items"].is_object() => {
            entries.iter_mut().for_each(|entry| keep_known_fields(entry, &schema["items"], named));
        }
        _ => {}
    }
}
