//! Reads OTLP's JSON form, a span at a time. `opentelemetry-proto` can read it, but fails a whole export
//! over what the specification allows: a null, a `"NaN"`, an unknown field in a value.

use std::{borrow::Cow, fmt, marker::PhantomData};

use hex::FromHex;
use serde::{
    Deserialize, Deserializer,
    de::{Error, SeqAccess, Visitor},
};
use serde_json::value::RawValue;

use super::{
    export::Export,
    span::{Attributes, Scope, Span, Value},
};
use crate::{
    api::http::{Code, Problem, Result, read_foreign},
    base::input::Object,
};

/// Read later, if at all. Absent and null both mean empty.
type Unread<'a> = Option<&'a RawValue>;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JsonExport<'a> {
    #[serde(borrow)]
    resource_spans: Unread<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JsonResourceSpans<'a> {
    #[serde(borrow)]
    resource: Option<JsonResource<'a>>,
    scope_spans: Unread<'a>,
}

#[derive(Deserialize)]
struct JsonResource<'a> {
    #[serde(borrow)]
    attributes: Unread<'a>,
}

#[derive(Deserialize)]
struct JsonScopeSpans<'a> {
    scope: Option<JsonScope>,
    #[serde(borrow)]
    spans: Unread<'a>,
}

#[derive(Deserialize)]
struct JsonScope {
    name: Option<String>,
}

/// Its scalars are read later, so that a bad one rejects this span alone.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JsonSpan<'a> {
    #[serde(borrow)]
    trace_id: Unread<'a>,
    span_id: Unread<'a>,
    parent_span_id: Unread<'a>,
    start_time_unix_nano: Unread<'a>,
    end_time_unix_nano: Unread<'a>,
    attributes: Unread<'a>,
    status: Option<JsonStatus<'a>>,
}

#[derive(Deserialize)]
struct JsonStatus<'a> {
    #[serde(borrow)]
    code: Unread<'a>,
}

#[derive(Deserialize)]
struct JsonAttribute<'a> {
    #[serde(borrow)]
    key: Option<Text<'a>>,
    value: Unread<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JsonValue<'a> {
    #[serde(borrow)]
    string_value: Option<Text<'a>>,
    int_value: Unread<'a>,
    double_value: Unread<'a>,
}

/// Serde borrows a `Cow` only where it is a field by itself.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

pub fn read(text: &str) -> Result<Export> {
    let mut export = Export::default();
    each(read_foreign::<JsonExport>(text)?.resource_spans, "resourceSpans", |group: JsonResourceSpans| {
        let resource = attributes(group.resource.and_then(|resource| resource.attributes))?;
        each(group.scope_spans, "scopeSpans", |group: JsonScopeSpans| {
            let scope = Scope::new(&group.scope.and_then(|scope| scope.name).unwrap_or_default(), &resource);
            each(group.spans, "spans", |json| export.add(&span(json)?, &scope))
        })
    })?;
    Ok(export)
}

/// Hands over the objects of a list as they are read, so that its length costs no memory.
fn each<'a, T: Deserialize<'a>>(list: Unread<'a>, name: &str, read: impl FnMut(T) -> Result<()>) -> Result<()> {
    struct Entries<'p, T, F>(F, &'p mut Option<Problem>, PhantomData<T>);
    impl<'a, T: Deserialize<'a>, F: FnMut(T) -> Result<()>> Visitor<'a> for Entries<'_, T, F> {
        type Value = ();
        fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
            formatter.write_str("an array")
        }
        fn visit_seq<A: SeqAccess<'a>>(mut self, mut entries: A) -> std::result::Result<(), A::Error> {
            while let Some(Object(entry)) = entries.next_element()? {
                self.0(entry).map_err(|problem| *self.1 = Some(problem)).map_err(|()| A::Error::custom("stopped"))?;
            }
            Ok(())
        }
    }
    let (Some(list), mut problem) = (list, None) else { return Ok(()) };
    // Serde's own message may quote content.
    list.deserialize_seq(Entries(read, &mut problem, PhantomData)).map_err(|_| {
        problem
            .unwrap_or_else(|| Code::Unparsable.because(format!("The body is not OTLP: some `{name}` are malformed.")))
    })
}

/// A number may be written with quotes or without.
fn bare(json: Unread<'_>) -> &str {
    json.map_or("", |json| json.get().trim_matches('"'))
}

fn span(span: JsonSpan) -> Result<Span> {
    let nanoseconds = |json| {
        let text = bare(json);
        text.parse().unwrap_or_else(|_| text.parse::<f64>().unwrap_or_default() as u64)
    };
    Ok(Span {
        trace: FromHex::from_hex(bare(span.trace_id)).ok(),
        id: FromHex::from_hex(bare(span.span_id)).ok(),
        parent: FromHex::from_hex(bare(span.parent_span_id)).ok(),
        start: nanoseconds(span.start_time_unix_nano),
        end: nanoseconds(span.end_time_unix_nano),
        // The specification wants the number, but generic protobuf printers write the name.
        has_error_status: matches!(bare(span.status.and_then(|status| status.code)), "2" | "STATUS_CODE_ERROR"),
        attributes: attributes(span.attributes)?,
    })
}

fn attributes(list: Unread<'_>) -> Result<Attributes<'_>> {
    let mut attributes = Attributes::default();
    each(list, "attributes", |attribute: JsonAttribute| {
        attributes.offer(attribute.key.as_ref().map_or("", |key| &key.0), || value(attribute.value?));
        Ok(())
    })?;
    Ok(attributes)
}

/// A value that cannot be read is empty.
fn value(json: &RawValue) -> Option<Value<'_>> {
    let JsonValue { string_value, int_value, double_value } = serde_json::from_str(json.get()).ok()?;
    let number = |json| Value::Number(bare(Some(json)).parse().unwrap_or(f64::NAN));
    let whole = || bare(int_value).parse().ok().map(Value::Whole);
    string_value.map(|text| Value::Text(text.0)).or_else(whole).or_else(|| int_value.or(double_value).map(number))
}
