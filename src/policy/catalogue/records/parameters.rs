//! The JSON Schema of a tool's arguments. It is used only to find mistyped argument names in rules.

use std::{collections::BTreeSet, sync::Arc};

use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Map, Value, value::RawValue};

const MAX_BYTES: usize = 256 << 10;
/// These keywords contain further schemas that apply to the same object.
const SUBSCHEMAS: [&str; 6] = ["allOf", "anyOf", "oneOf", "if", "then", "else"];

/// Copies share the schema, which is kept as text because a tree of it would take ten times the memory.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "Map<String, Value>")]
pub struct Parameters(Arc<Schema>);

#[derive(Debug)]
struct Schema {
    json: Box<RawValue>,
    names: Option<BTreeSet<String>>,
}

impl Parameters {
    /// Returns the names of the arguments, or `None` if the schema also declares arguments that it does not name.
    pub fn names(&self) -> Option<&BTreeSet<String>> {
        self.0.names.as_ref()
    }
}

impl TryFrom<Map<String, Value>> for Parameters {
    type Error = &'static str;

    fn try_from(schema: Map<String, Value>) -> Result<Self, Self::Error> {
        let schema = Value::Object(schema);
        let json = serde_json::value::to_raw_value(&schema).ok().filter(|json| json.get().len() <= MAX_BYTES);
        Ok(Self(Arc::new(Schema { json: json.ok_or("must be at most 256 KiB")?, names: declared_names(&schema) })))
    }
}

impl Serialize for Parameters {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.json.serialize(serializer)
    }
}

impl PartialEq for Parameters {
    fn eq(&self, other: &Self) -> bool {
        self.0.json.get() == other.0.json.get()
    }
}

fn declared_names(root: &Value) -> Option<BTreeSet<String>> {
    let (mut names, mut followed, mut pending) = (BTreeSet::new(), BTreeSet::new(), vec![root]);
    let is_filled = |value: &Value| value.as_object().is_some_and(|fields| !fields.is_empty());
    while let Some(schema) = pending.pop() {
        if is_filled(&schema["patternProperties"]) || is_filled(&schema["additionalProperties"]) {
            return None;
        }
        names.extend(schema["properties"].as_object().into_iter().flat_map(Map::keys).cloned());
        names.extend(schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str).map(str::to_owned));
        if let Some(reference) = schema["$ref"].as_str().filter(|reference| followed.insert(*reference)) {
            pending.push(root.pointer(reference.strip_prefix('#')?)?);
        }
        pending.extend(schema["dependentSchemas"].as_object().into_iter().flat_map(Map::values));
        for inner in SUBSCHEMAS.iter().filter_map(|keyword| schema.get(keyword)) {
            pending.extend(inner.as_array().map_or(std::slice::from_ref(inner), Vec::as_slice));
        }
    }
    Some(names)
}
