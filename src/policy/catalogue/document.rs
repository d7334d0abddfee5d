//! Reads the ways in which a catalogue is edited: a whole document, one record, or a merge patch.

use std::collections::BTreeSet;

use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Value, value::RawValue};
use strum::VariantArray;

use super::{Edit, Kind, Record, edit::MAX_FAULTS};
use crate::base::{
    input::{self, Bounded, Fault, Fields},
    values::Name,
};

const MAX_RECORD_BYTES: usize = 1 << 20;

impl Edit {
    /// Reads an edit that replaces all records of each kind that the document has.
    pub fn from_document(json: &str) -> Self {
        let mut edit = Self::default();
        let sections =
            input::deserialize::<Fields<&RawValue, MAX_FAULTS>>(json).map_err(|fault| edit.faults.push(fault));
        let mut seen = BTreeSet::new();
        for (key, section) in sections.map(|sections| sections.0).unwrap_or_default() {
            match Kind::VARIANTS.iter().find(|kind| kind.to_string() == key) {
                _ if !seen.insert(key.clone()) => edit.faults.push(Fault::at_field(&key, "is given twice")),
                _ if key == "revision" && serde_json::from_str::<Option<i64>>(section.get()).is_ok() => {}
                _ if key == "revision" => edit.faults.push(Fault::at_field(&key, "must be a whole number")),
                Some(&kind) => edit.read_section(kind, section),
                None => {
                    let kinds = Kind::VARIANTS.iter().join("`, `");
                    edit.faults.push(Fault::at_field(&key, format!("is an unknown field; expected one of `{kinds}`")));
                }
            }
        }
        edit
    }

    /// Reads an edit that creates or replaces one record. The body may leave the id out.
    pub fn from_record(kind: Kind, id: &Name, json: &str) -> Self {
        let mut edit = Self::default();
        let id_field = format!(r#""id":{}"#, Value::from(&**id));
        let completed = match input::deserialize::<Identified>(json) {
            Ok(Identified { id: Some(given) }) if given != *id => {
                edit.faults.push(Fault::at_field("id", format!("must be `{id}`, as in the path")));
                return edit;
            }
            Ok(Identified { id: None }) => json.split_once('{').map(|(_, fields)| {
                let comma = if fields.trim_start().starts_with('}') { "" } else { "," };
                format!("{{{id_field}{comma}{fields}")
            }),
            _ => None,
        };
        edit.read_record(kind, String::new(), completed.as_deref().unwrap_or(json));
        edit
    }

    /// Reads an edit that applies a JSON merge patch to `record`.
    pub fn from_patch(record: &Record, patch: &str) -> Self {
        let parsed = within_size(patch).and_then(|()| input::deserialize::<Value>(patch));
        match parsed {
            Ok(patch) => {
                let mut merged = serde_json::json!(record);
                merge(&mut merged, patch, false);
                Self::from_record(record.kind(), record.id(), &merged.to_string())
            }
            Err(fault) => Self { faults: vec![fault], ..Self::default() },
        }
    }

    fn read_section(&mut self, kind: Kind, section: &RawValue) {
        type Records<'a> = Option<Bounded<&'a RawValue, { Kind::Users.max_records() }>>;
        let records = match serde_json::from_str::<Records>(section.get()) {
            Ok(None) => return,
            Ok(Some(Bounded(records))) if records.len() <= kind.max_records() => records,
            _ => {
                let message = format!("must be an array of at most {} records", kind.max_records());
                return self.faults.push(Fault::new(format!("/{kind}"), message));
            }
        };
        self.replaced.push(kind);
        for (index, record) in records.into_iter().enumerate() {
            if self.faults.len() >= MAX_FAULTS {
                return;
            }
            self.read_record(kind, format!("/{kind}/{index}"), record.get());
        }
    }

    fn read_record(&mut self, kind: Kind, pointer: String, json: &str) {
        let (record, faults) =
            within_size(json).map_or_else(|fault| (None, vec![fault]), |()| Record::read(kind, json));
        let has_own_id = !faults.iter().any(|fault| fault.pointer == "/id");
        self.faults.extend(faults.into_iter().map(|fault| fault.under(&pointer)));
        match record {
            Some(record) if has_own_id => self.puts.push((pointer, record)),
            _ => {
                let id = input::deserialize::<Identified>(json).ok().and_then(|record| record.id);
                self.unreadable.extend(id.map(|id| (kind, id)));
            }
        }
    }
}

#[derive(Deserialize)]
struct Identified {
    id: Option<Name>,
}

fn within_size(json: &str) -> Result<(), Fault> {
    if json.len() > MAX_RECORD_BYTES { Err(Fault::new("", "must be at most 1 MiB")) } else { Ok(()) }
}

/// Applies a merge patch, except that a null stays in place instead of removing its field. It still reads as the
/// default, and a mistyped field is still there to be refused. Only within a tool's schema, which has no fixed fields,
/// does a null remove one.
fn merge(target: &mut Value, patch: Value, is_in_schema: bool) {
    match (target, patch) {
        (Value::Object(fields), Value::Object(changes)) => {
            for (key, change) in changes {
                if is_in_schema && change.is_null() {
                    fields.shift_remove(&key);
                } else {
                    let is_in_schema = is_in_schema || key == "parameters";
                    merge(fields.entry(key).or_insert(Value::Null), change, is_in_schema);
                }
            }
        }
        (target, patch) => *target = patch,
    }
}
