//! As much of a span as llmgov reads. It borrows from the request, and the rest is never decoded.

use std::{borrow::Cow, sync::LazyLock};

use foldhash::HashMap;
use strum::EnumCount;

use super::dialects::{ATTRIBUTES, Field, PRINTED, QUIRKS, Quirk};
use crate::{
    base::{input::Fault, values::Count},
    service::telemetry::digest,
};

#[derive(Default)]
pub struct Span<'a> {
    pub trace: Option<[u8; 16]>,
    pub id: Option<[u8; 8]>,
    pub parent: Option<[u8; 8]>,
    /// Both in nanoseconds.
    pub start: u64,
    pub end: u64,
    pub has_error_status: bool,
    pub attributes: Attributes<'a>,
}

/// What the spans of one instrumentation in one application share.
pub struct Scope<'a> {
    pub source: Option<i64>,
    pub quirk: Option<Quirk>,
    pub resource: &'a Attributes<'a>,
}

impl<'a> Scope<'a> {
    pub fn new(name: &str, resource: &'a Attributes<'a>) -> Self {
        let quirk = QUIRKS.iter().find(|(start, _)| name.starts_with(start)).map(|(_, quirk)| *quirk);
        Self { source: (!name.is_empty()).then(|| digest(name)), quirk, resource }
    }
}

pub enum Value<'a> {
    Text(Cow<'a, str>),
    Whole(i64),
    Number(f64),
}

/// For each field its value, and the place of its attribute among the field's.
#[derive(Default)]
pub struct Attributes<'a>([Option<(usize, Value<'a>)>; Field::COUNT]);

impl<'a> Attributes<'a> {
    /// Reads the value only if it is wanted. Python's `None` is none, like an empty text.
    pub fn offer(&mut self, key: &str, read: impl FnOnce() -> Option<Value<'a>>) {
        static PLACES: LazyLock<HashMap<&str, (Field, usize)>> = LazyLock::new(|| {
            let places =
                |(field, keys): (Field, &'static [&str])| (0..).zip(keys).map(move |(at, key)| (*key, (field, at)));
            ATTRIBUTES.into_iter().flat_map(places).collect()
        });
        let Some(&(field, place)) = PLACES.get(key) else { return };
        let slot = &mut self.0[field as usize];
        if slot.as_ref().is_none_or(|(held, _)| place < *held)
            && let Some(value) = read().filter(|it| !matches!(it, Value::Text(text) if matches!(&**text, "" | "None")))
        {
            *slot = Some((place, value));
        }
    }

    fn value(&self, field: Field) -> Option<&Value<'a>> {
        self.0[field as usize].as_ref().map(|(_, value)| value)
    }

    /// The name of the attribute that gave the field, for an error.
    pub fn key(&self, field: Field) -> &'static str {
        let place = self.0[field as usize].as_ref().map_or(0, |(place, _)| *place);
        ATTRIBUTES[field as usize].1[place]
    }

    /// An id may be a number.
    pub fn text(&self, field: Field) -> Option<Cow<'_, str>> {
        match self.value(field)? {
            Value::Text(text) => Some(Cow::Borrowed(text)),
            Value::Whole(number) => Some(number.to_string().into()),
            Value::Number(_) => None,
        }
    }

    pub fn number(&self, field: Field) -> Option<f64> {
        self.value(field).map(|value| match value {
            Value::Text(digits) => digits.parse().unwrap_or(f64::NAN),
            Value::Whole(number) => *number as f64,
            Value::Number(number) => *number,
        })
    }

    pub fn count(&self, field: Field) -> Result<Option<Count>, Fault> {
        let number = self.number(field).or_else(|| self.printed(field));
        number.map(Count::try_from).transpose().map_err(|cause| Fault::at_field(self.key(field), cause))
    }

    fn printed(&self, field: Field) -> Option<f64> {
        let usage = self.text(Field::PrintedUsage)?;
        let (_, label) = PRINTED.iter().find(|(printed, _)| *printed as usize == field as usize)?;
        usage.split_once(label)?.1.split([',', '}']).next()?.parse().ok()
    }
}
