//! Makes `required` and nullability exact. In a response every field is present; in a request an
//! optional one may be left out or null. A type that goes both ways gets a schema for each.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{SCHEMAS, children, entries, fields, referred};
use crate::{
    base::{input::MOST_ENTRIES, values::Money},
    policy::catalogue::Kind,
};

/// A schema for a request to a record's own path, where the id may be left out.
const PUT: &str = "Put";
/// A schema for a merge patch, where anything may be left out.
const PATCH: &str = "Patch";

type Schemas = BTreeMap<String, Value>;

pub fn separate(spec: &mut Value) {
    let named: Schemas =
        fields(&spec["components"]["schemas"]).map(|(name, schema)| (name.clone(), schema.clone())).collect();
    let mut sent = BTreeSet::new();
    collect(&mut spec["components"]["responses"], &named, &mut sent);
    for operation in children(&mut spec["paths"]).into_iter().flat_map(children) {
        if let Some(responses) = operation.get_mut("responses") {
            collect(responses, &named, &mut sent);
        }
    }
    let mut writer = Writer { written: Schemas::new(), named: &named, sent: &sent };
    for (path, item) in spec["paths"].as_object_mut().into_iter().flatten() {
        for (method, operation) in item.as_object_mut().into_iter().flatten() {
            for part in ["requestBody", "parameters"] {
                operation.get_mut(part).into_iter().for_each(|part| writer.refer_to_inputs(part));
            }
            let is_record = entries(&operation["tags"]).any(|tag| tag == "Catalogue") && path.ends_with("{id}");
            if let Some(schema) =
                operation.pointer_mut("/requestBody/content/application~1json/schema").filter(|_| is_record)
            {
                writer.loosen(schema, if method == "patch" { PATCH } else { PUT });
            }
            children(&mut operation["parameters"])
                .into_iter()
                .for_each(|parameter| never_null(&mut parameter["schema"]));
            operation.as_object_mut().into_iter().for_each(|operation| operation.retain(|_, value| !value.is_null()));
        }
    }
    let mut schemas = writer.written;
    for name in &sent {
        let mut schema = named[name].clone();
        each_object(&mut schema, &mut |object| {
            object["required"] = fields(&object["properties"]).map(|(name, _)| name.clone()).collect();
            // A type's own example is a request, which leaves fields out.
            object.as_object_mut().and_then(|object| object.shift_remove("examples"));
        });
        schemas.insert(name.clone(), schema);
    }
    spec["components"]["schemas"] = json!(schemas);
}

/// Adds the names of all schemas that `value` leads to.
fn collect(value: &mut Value, named: &Schemas, found: &mut BTreeSet<String>) {
    if let Some(name) = referred(value).filter(|name| found.insert((*name).to_owned())) {
        collect(
            &mut named.get(name).unwrap_or_else(|| panic!("the schema {name} is not registered")).clone(),
            named,
            found,
        );
    }
    children(value).into_iter().for_each(|child| collect(child, named, found));
}

fn each_object(schema: &mut Value, visit: &mut impl FnMut(&mut Value)) {
    if schema.get("properties").is_some_and(Value::is_object) && schema["type"] == "object" {
        visit(schema);
    }
    children(schema).into_iter().for_each(|child| each_object(child, visit));
}

struct Writer<'a> {
    named: &'a Schemas,
    sent: &'a BTreeSet<String>,
    written: Schemas,
}

impl Writer<'_> {
    fn refer_to_inputs(&mut self, value: &mut Value) {
        if let Some(name) = referred(value).map(|name| self.input_of(name)) {
            value["$ref"] = format!("{SCHEMAS}{name}").into();
        }
        children(value).into_iter().for_each(|child| self.refer_to_inputs(child));
    }

    /// Writes the schema as a request may send it, and gives its name.
    fn input_of(&mut self, name: &str) -> String {
        let original = self.named.get(name).unwrap_or_else(|| panic!("the schema {name} is not registered"));
        let mut schema = original.clone();
        self.refer_to_inputs(&mut schema);
        each_object(&mut schema, &mut describe_fields_as_input);
        // An amount is limited, but a sum of amounts is not.
        if name == "Money" {
            schema["maximum"] = Money::MOST.into();
        }
        let differs = schema != *original || schema.get("properties").is_some();
        let name = if differs && self.sent.contains(name) { format!("{name}Input") } else { name.to_owned() };
        self.written.insert(name.clone(), schema);
        name
    }

    fn loosen(&mut self, reference: &mut Value, form: &str) {
        let Some(input) = referred(reference) else { return };
        let (name, mut schema) = (input.replace("Input", form), self.written[input].clone());
        schema["required"] =
            entries(&schema["required"]).filter(|field| form == PUT && *field != "id").cloned().collect();
        reference["$ref"] = format!("{SCHEMAS}{name}").into();
        self.written.insert(name, schema);
    }
}

fn describe_fields_as_input(object: &mut Value) {
    // Other systems' formats are open, which generators assume only if it is said.
    if object.get("additionalProperties").is_none() {
        object["additionalProperties"] = true.into();
    }
    let required = Vec::from_iter(entries(&object["required"]).cloned());
    for (name, field) in object["properties"].as_object_mut().into_iter().flatten() {
        if field["type"] == "array" || field["type"][0] == "array" {
            let most = name.parse().map_or(MOST_ENTRIES, Kind::most_records);
            let field = field.as_object_mut();
            field.into_iter().for_each(|field| {
                field.entry("maxItems").or_insert(most.into());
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

/// A parameter is given or left out; it has no null.
fn never_null(schema: &mut Value) {
    let option = entries(&schema["oneOf"]).find(|option| option["type"] != "null").cloned();
    let kind = entries(&schema["type"]).find(|kind| *kind != "null").cloned();
    match (option, kind) {
        (Some(option), _) => *schema = option,
        (_, Some(kind)) => schema["type"] = kind,
        _ => {}
    }
}
