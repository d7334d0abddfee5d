//! Gives requests and responses separate schemas, so that `required` and nullability are exact. In a response every
//! field is present. In a request an optional field may be left out or be null.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::json::{SCHEMA_PREFIX, children, entries, fields, referenced_schema};
use crate::{
    base::{input::MAX_ENTRIES, values::Money},
    policy::catalogue::Kind,
};

/// The suffix of the schema for a `PUT` to a record's own path, where the id may be left out.
const PUT: &str = "Put";
/// The suffix of the schema for a merge patch, where any field may be left out.
const PATCH: &str = "Patch";

type Schemas = BTreeMap<String, Value>;

/// Rewrites the named schemas. A type that occurs in both requests and responses gets a second one, ending in `Input`.
pub fn separate(spec: &mut Value) {
    let named: Schemas =
        fields(&spec["components"]["schemas"]).map(|(name, schema)| (name.clone(), schema.clone())).collect();
    let mut in_responses = BTreeSet::new();
    collect_references(&mut spec["components"]["responses"], &named, &mut in_responses);
    for operation in children(&mut spec["paths"]).into_iter().flat_map(children) {
        if let Some(responses) = operation.get_mut("responses") {
            collect_references(responses, &named, &mut in_responses);
        }
    }
    let mut writer = InputSchemas { written: Schemas::new(), named: &named, in_responses: &in_responses };
    for (path, item) in spec["paths"].as_object_mut().into_iter().flatten() {
        for (method, operation) in item.as_object_mut().into_iter().flatten() {
            for part in ["requestBody", "parameters"] {
                operation.get_mut(part).into_iter().for_each(|part| writer.refer_to_inputs(part));
            }
            let is_record = entries(&operation["tags"]).any(|tag| tag == "Catalogue") && path.ends_with("{id}");
            if let Some(schema) =
                operation.pointer_mut("/requestBody/content/application~1json/schema").filter(|_| is_record)
            {
                writer.relax_required(schema, if method == "patch" { PATCH } else { PUT });
            }
            children(&mut operation["parameters"])
                .into_iter()
                .for_each(|parameter| remove_null(&mut parameter["schema"]));
            operation.as_object_mut().into_iter().for_each(|operation| operation.retain(|_, value| !value.is_null()));
        }
    }
    let mut schemas = writer.written;
    for name in &in_responses {
        let mut schema = named[name].clone();
        for_each_object(&mut schema, &mut |object| {
            object["required"] = fields(&object["properties"]).map(|(name, _)| name.clone()).collect();
            // A type's own example is a request, which leaves fields out.
            object.as_object_mut().and_then(|object| object.shift_remove("examples"));
        });
        schemas.insert(name.clone(), schema);
    }
    spec["components"]["schemas"] = json!(schemas);
}

/// Adds the names of all schemas that `value` refers to, directly or indirectly.
fn collect_references(value: &mut Value, named: &Schemas, found: &mut BTreeSet<String>) {
    if let Some(name) = referenced_schema(value).filter(|name| found.insert((*name).to_owned())) {
        collect_references(
            &mut named.get(name).unwrap_or_else(|| panic!("the schema {name} is not registered")).clone(),
            named,
            found,
        );
    }
    children(value).into_iter().for_each(|child| collect_references(child, named, found));
}

fn for_each_object(schema: &mut Value, visit: &mut impl FnMut(&mut Value)) {
    if schema.get("properties").is_some_and(Value::is_object) && schema["type"] == "object" {
        visit(schema);
    }
    children(schema).into_iter().for_each(|child| for_each_object(child, visit));
}

struct InputSchemas<'a> {
    named: &'a Schemas,
    in_responses: &'a BTreeSet<String>,
    written: Schemas,
}

impl InputSchemas<'_> {
    fn refer_to_inputs(&mut self, value: &mut Value) {
        if let Some(name) = referenced_schema(value).map(|name| self.input_of(name)) {
            value["$ref"] = format!("{SCHEMA_PREFIX}{name}").into();
        }
        children(value).into_iter().for_each(|child| self.refer_to_inputs(child));
    }

    /// Writes the request form of a schema, and returns its name.
    fn input_of(&mut self, name: &str) -> String {
        let original = self.named.get(name).unwrap_or_else(|| panic!("the schema {name} is not registered"));
        let mut schema = original.clone();
        self.refer_to_inputs(&mut schema);
        for_each_object(&mut schema, &mut describe_fields_as_input);
        // An amount in a request has a maximum, but a sum of amounts in a response has none.
        if name == "Money" {
            schema["maximum"] = Money::MAX.into();
        }
        let differs = schema != *original || schema.get("properties").is_some();
        let name = if differs && self.in_responses.contains(name) { format!("{name}Input") } else { name.to_owned() };
        self.written.insert(name.clone(), schema);
        name
    }

    /// Points `reference` to a copy of its schema that requires fewer fields, for a `PUT` or a `PATCH`.
    fn relax_required(&mut self, reference: &mut Value, suffix: &str) {
        let Some(input) = referenced_schema(reference) else { return };
        let (name, mut schema) = (input.replace("Input", suffix), self.written[input].clone());
        schema["required"] =
            entries(&schema["required"]).filter(|field| suffix == PUT && *field != "id").cloned().collect();
        reference["$ref"] = format!("{SCHEMA_PREFIX}{name}").into();
        self.written.insert(name, schema);
    }
}

fn describe_fields_as_input(object: &mut Value) {
    // Other systems' formats allow unknown fields, and client generators assume that only if the schema says so.
    if object.get("additionalProperties").is_none() {
        object["additionalProperties"] = true.into();
    }
    let required = Vec::from_iter(entries(&object["required"]).cloned());
    for (name, field) in object["properties"].as_object_mut().into_iter().flatten() {
        if field["type"] == "array" || field["type"][0] == "array" {
            let max_items = name.parse().map_or(MAX_ENTRIES, Kind::max_records);
            let field = field.as_object_mut();
            field.into_iter().for_each(|field| {
                field.entry("maxItems").or_insert(max_items.into());
                field.shift_remove("uniqueItems");
            });
        }
        if !required.iter().any(|required| required == name) {
            allow_null(field);
        }
    }
}

fn allow_null(field: &mut Value) {
    if let Some(only) = field["type"].as_str() {
        field["type"] = json!([only, "null"]);
    } else if let Some(reference) = field.as_object_mut().and_then(|field| field.shift_remove("$ref")) {
        field["oneOf"] = json!([{"type": "null"}, {"$ref": reference}]);
    }
}

/// Removes null from the schema of a parameter, which can be left out but cannot be null.
fn remove_null(schema: &mut Value) {
    let option = entries(&schema["oneOf"]).find(|option| option["type"] != "null").cloned();
    let kind = entries(&schema["type"]).find(|kind| *kind != "null").cloned();
    match (option, kind) {
        (Some(option), _) => *schema = option,
        (_, Some(kind)) => schema["type"] = kind,
        _ => {}
    }
}
