//! Reads JSON into checked types, and names every fault by its JSON pointer.

mod shapes;

use std::fmt;

use heck::ToLowerCamelCase;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;
use serde_path_to_error::Segment;
use utoipa::ToSchema;
use validator::{Validate, ValidationError, ValidationErrorsKind};

pub use shapes::{Bounded, Fields, MOST_ENTRIES, Object, Scalar, list, object, or_default};

/// A larger record is not searched for further faults, as that takes many times its size in memory.
const LARGEST_SEARCHED: usize = 64 << 10;
const MOST_FAULTS_OF_A_RECORD: usize = 32;

/// One thing that is wrong with the input.
#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
pub struct Fault {
    /// A JSON pointer into the body, or `/` and the name of a parameter.
    pub pointer: String,
    pub message: String,
}

impl Fault {
    pub fn new(pointer: impl Into<String>, message: impl Into<String>) -> Self {
        Self { pointer: pointer.into(), message: message.into() }
    }

    pub fn at_field(name: &str, message: impl Into<String>) -> Self {
        Self::new(pointer_step(name), message)
    }

    pub fn under(mut self, parent: &str) -> Self {
        self.pointer.insert_str(0, parent);
        self
    }

    /// Rewords a serde error so that it repeats no value: a misplaced one may be content.
    pub fn from_serde(error: &serde_path_to_error::Error<impl fmt::Display>) -> Self {
        let steps = error.path().iter().map(|segment| match segment {
            Segment::Seq { index } => format!("/{index}"),
            Segment::Map { key } => pointer_step(key),
            Segment::Enum { .. } | Segment::Unknown => String::new(),
        });
        let mut pointer: String = steps.collect();
        let text = error.inner().to_string();
        let text = text.rsplit_once(" at line ").map_or(text.as_str(), |(text, _)| text);
        let field_after = |prefix| text.strip_prefix(prefix).map(|name: &str| pointer_step(name.trim_matches('`')));
        let expected = text.rsplit_once(", expected ").map(|(_, expected)| in_plain_words(expected));

        let message = if let Some(field) = field_after("missing field ") {
            pointer += &field;
            REQUIRED.to_owned()
        } else if let Some(field) = field_after("duplicate field ") {
            pointer += &field;
            "is given twice".to_owned()
        } else if text.starts_with("unknown field ") {
            format!("is an unknown field; expected {}", expected.unwrap_or("none"))
        } else if let Some(expected) = expected {
            format!("must be {expected}")
        } else if text.contains("surrogate") || text.contains("hex escape") {
            "holds half of a surrogate pair, which is no character".to_owned()
        } else if text == "expected value" {
            "must be one of the words that the specification lists, as a string".to_owned()
        } else {
            text.to_owned()
        };
        Self { pointer, message }
    }
}

const REQUIRED: &str = "is required";

fn in_plain_words(expected: &str) -> &str {
    match expected {
        "f64" => "a number",
        "i32" | "i64" | "u8" | "u32" | "usize" => "a whole number in range",
        "a map" => "an object",
        _ if expected.starts_with("struct ") => "an object",
        _ => expected,
    }
}

fn pointer_step(key: &str) -> String {
    let key: String = key.chars().take(200).collect();
    format!("/{}", key.replace('~', "~0").replace('/', "~1"))
}

/// A broken rule that spans fields, blamed on `field`.
pub fn broken_rule(field: &'static str, message: &'static str) -> ValidationError {
    ValidationError::new(field).with_message(message.into())
}

pub fn violations(value: &impl Validate) -> Vec<Fault> {
    let mut faults = Vec::new();
    for (field, kind) in value.validate().err().into_iter().flat_map(|errors| errors.0) {
        let ValidationErrorsKind::Field(errors) = kind else { continue };
        faults.extend(errors.into_iter().map(|error| {
            let field = if field == "__all__" { &error.code } else { &field };
            Fault::at_field(&field.to_lower_camel_case(), error.message.unwrap_or("is invalid".into()))
        }));
    }
    faults.sort_by(|a, b| a.pointer.cmp(&b.pointer));
    faults
}

/// Reads one object, or says all that is wrong with it.
pub fn read<T: DeserializeOwned + Validate>(json: &str) -> Result<T, Vec<Fault>> {
    match read_around_faults(json) {
        (Some(value), faults) if faults.is_empty() => Ok(value),
        (_, faults) => Err(faults),
    }
}

/// Reads one object and stops at its first fault.
pub fn read_until_fault<T: DeserializeOwned + Validate>(json: &str) -> Result<T, Fault> {
    let value = deserialize(json)?;
    violations(&value).into_iter().next().map_or(Ok(value), Err)
}

/// Gives the faults together with what is left of the object, so that further checks can run on it.
pub fn read_around_faults<T: DeserializeOwned + Validate>(json: &str) -> (Option<T>, Vec<Fault>) {
    let (value, mut faults) = match deserialize(json) {
        Ok(value) => (Some(value), Vec::new()),
        Err(first) => search_further(json, first),
    };
    add_new(&mut faults, value.iter().flat_map(violations));
    (value, faults)
}

/// Adds the faults whose place has none yet; a second one there only follows from the first.
pub fn add_new(faults: &mut Vec<Fault>, more: impl IntoIterator<Item = Fault>) {
    let known = faults.len();
    for fault in more {
        if !faults[..known].iter().any(|earlier| earlier.pointer == fault.pointer) {
            faults.push(fault);
        }
    }
}

pub fn deserialize<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T, Fault> {
    // Tracking the path is slow, so it is left to a second pass over bad input.
    serde_json::from_str(json).map(|Object(value)| value).map_err(|error| {
        serde_path_to_error::deserialize::<_, Object<T>>(&mut serde_json::Deserializer::from_str(json))
            .map_or_else(|error| Fault::from_serde(&error), |_| Fault::new("", error.to_string()))
    })
}

/// Serde stops at the first fault. Taking each out in turn brings up the next.
fn search_further<T: DeserializeOwned>(json: &str, first: Fault) -> (Option<T>, Vec<Fault>) {
    let mut faults = vec![first.clone()];
    let searchable = (json.len() <= LARGEST_SEARCHED).then(|| serde_json::from_str::<Value>(json).ok());
    let Some(mut draft) = searchable.flatten() else { return (None, faults) };
    let mut fault = first;
    for _ in 0..MOST_FAULTS_OF_A_RECORD {
        if !step_over(&mut draft, &fault) {
            break;
        }
        match deserialize(&draft.to_string()) {
            Ok(value) => return (Some(value), faults),
            Err(next) => fault = next,
        }
        add_new(&mut faults, [fault.clone()]);
    }
    (None, faults)
}

fn step_over(draft: &mut Value, fault: &Fault) -> bool {
    let Some((parent, step)) = fault.pointer.rsplit_once('/') else { return false };
    let key = step.replace("~1", "/").replace("~0", "~");
    match draft.pointer_mut(parent) {
        Some(Value::Object(fields)) if fault.message == REQUIRED => fields.insert(key, "?".into()).is_none(),
        Some(Value::Object(fields)) => fields.shift_remove(&key).is_some(),
        // A sound neighbour stands in, so that the later entries keep their index.
        Some(Value::Array(entries)) => match key.parse::<usize>() {
            Ok(0) if !entries.is_empty() => {
                let stand_ins = ["?", "chat"].map(Value::from);
                let next = stand_ins.iter().position(|tried| *tried == entries[0]).map_or(0, |tried| tried + 1);
                stand_ins.get(next).map(|stand_in| entries[0] = stand_in.clone()).is_some()
            }
            Ok(index) if index < entries.len() => {
                entries[index] = entries[0].clone();
                true
            }
            _ => false,
        },
        _ => false,
    }
}
