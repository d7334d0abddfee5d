//! Reads OTLP's JSON encoding, one span at a time. The crate `opentelemetry-proto` can read it too, but rejects a whole
//! export for things that the specification allows: a null, a `"NaN"`, or an unknown field in a value.

use std::{borrow::Cow, fmt, marker::PhantomData};

use chrono::{DateTime, Utc};
use hex::FromHex;
use serde::{
    Deserialize, Deserializer,
    de::{Error, SeqAccess, Visitor},
};
use serde_json::value::RawValue;

use super::{
    dialects::EVENT_NAME_FIELD,
    export::Export,
    span::{Attributes, Scope, Signal, Span, Value},
};
use crate::{
    api::http::{Code, Problem, Result, read_foreign},
    base::input::Object,
};

/// JSON that is parsed later, if at all. A missing value and null both mean empty.
type Unparsed<'a> = Option<&'a RawValue>;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JsonExport<'a> {
    #[serde(borrow)]
    resource_spans: Unparsed<'a>,
    resource_logs: Unparsed<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JsonResourceGroup<'a> {
    #[serde(borrow)]
    resource: Option<JsonResource<'a>>,
    scope_spans: Unparsed<'a>,
    scope_logs: Unparsed<'a>,
}

#[derive(Deserialize)]
struct JsonResource<'a> {
    #[serde(borrow)]
    attributes: Unparsed<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JsonScopeGroup<'a> {
    scope: Option<JsonScope>,
    #[serde(borrow)]
    spans: Unparsed<'a>,
    log_records: Unparsed<'a>,
}

#[derive(Deserialize)]
struct JsonScope {
    name: Option<String>,
}

/// A span whose scalars are parsed later, so that an invalid one rejects only this span.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JsonSpan<'a> {
    #[serde(borrow)]
    trace_id: Unparsed<'a>,
    span_id: Unparsed<'a>,
    parent_span_id: Unparsed<'a>,
    start_time_unix_nano: Unparsed<'a>,
    end_time_unix_nano: Unparsed<'a>,
    attributes: Unparsed<'a>,
    status: Option<JsonStatus<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JsonLogRecord<'a> {
    #[serde(borrow)]
    time_unix_nano: Unparsed<'a>,
    observed_time_unix_nano: Unparsed<'a>,
    event_name: Unparsed<'a>,
    attributes: Unparsed<'a>,
}

#[derive(Deserialize)]
struct JsonStatus<'a> {
    #[serde(borrow)]
    code: Unparsed<'a>,
}

#[derive(Deserialize)]
struct JsonAttribute<'a> {
    #[serde(borrow)]
    key: Option<Text<'a>>,
    value: Unparsed<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JsonValue<'a> {
    #[serde(borrow)]
    string_value: Option<Text<'a>>,
    int_value: Unparsed<'a>,
    double_value: Unparsed<'a>,
}

/// A string that borrows from the input where it can. Serde borrows a `Cow` only if it is a field by itself.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

pub fn read(text: &str, signal: Signal, now: DateTime<Utc>) -> Result<Export> {
    let (mut export, request, is_logs) = (Export::new(now), read_foreign::<JsonExport>(text)?, signal == Signal::Logs);
    let (resources, name) =
        if is_logs { (request.resource_logs, "resourceLogs") } else { (request.resource_spans, "resourceSpans") };
    for_each_object(resources, name, |group: JsonResourceGroup| {
        let resource = attributes(group.resource.and_then(|resource| resource.attributes))?;
        let (scopes, name) = if is_logs { (group.scope_logs, "scopeLogs") } else { (group.scope_spans, "scopeSpans") };
        for_each_object(scopes, name, |group: JsonScopeGroup| {
            let scope = Scope::new(&group.scope.and_then(|scope| scope.name).unwrap_or_default(), &resource);
            match is_logs {
                true => for_each_object(group.log_records, "logRecords", |it| {
                    export.add_log_record(&log_record(it)?, &scope)
                }),
                false => for_each_object(group.spans, "spans", |json| export.add(&span(json)?, &scope)),
            }
        })
    })?;
    Ok(export)
}

/// Calls `read` with each object of a list as it is parsed, so that the list is never in memory as a whole.
fn for_each_object<'a, T: Deserialize<'a>>(
    list: Unparsed<'a>,
    name: &str,
    read: impl FnMut(T) -> Result<()>,
) -> Result<()> {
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
    // Serde's own message is not passed on, because it may quote content.
    list.deserialize_seq(Entries(read, &mut problem, PhantomData)).map_err(|_| {
        problem
            .unwrap_or_else(|| Code::Unparsable.because(format!("The body is not OTLP: some `{name}` are malformed.")))
    })
}

/// Returns a scalar's text without quotes, because a number may be written with or without them.
fn unquoted(json: Unparsed<'_>) -> &str {
    json.map_or("", |json| json.get().trim_matches('"'))
}

fn nanoseconds(json: Unparsed) -> u64 {
    let text = unquoted(json);
    text.parse().unwrap_or_else(|_| text.parse::<f64>().unwrap_or_default() as u64)
}

/// Reads a log record. One without a time of its own gets the time at which it was observed.
fn log_record(record: JsonLogRecord) -> Result<Span> {
    let times = [record.time_unix_nano, record.observed_time_unix_nano].map(nanoseconds);
    let end = times.into_iter().find(|time| *time > 0).unwrap_or_default();
    let mut attributes = attributes(record.attributes)?;
    attributes.offer(EVENT_NAME_FIELD, || Some(Value::Text(unquoted(record.event_name).into())));
    Ok(Span { end, attributes, ..Span::default() })
}

fn span(span: JsonSpan) -> Result<Span> {
    Ok(Span {
        trace: FromHex::from_hex(unquoted(span.trace_id)).ok(),
        id: FromHex::from_hex(unquoted(span.span_id)).ok(),
        parent: FromHex::from_hex(unquoted(span.parent_span_id)).ok(),
        start: nanoseconds(span.start_time_unix_nano),
        end: nanoseconds(span.end_time_unix_nano),
        // The specification wants the number, but generic protobuf printers write the name.
        has_error_status: matches!(unquoted(span.status.and_then(|status| status.code)), "2" | "STATUS_CODE_ERROR"),
        attributes: attributes(span.attributes)?,
    })
}

fn attributes(list: Unparsed<'_>) -> Result<Attributes<'_>> {
    let mut attributes = Attributes::default();
    for_each_object(list, "attributes", |attribute: JsonAttribute| {
        attributes.offer(attribute.key.as_ref().map_or("", |key| &key.0), || value(attribute.value?));
        Ok(())
    })?;
    Ok(attributes)
}

/// Parses an attribute's value. One that cannot be parsed counts as absent.
fn value(json: &RawValue) -> Option<Value<'_>> {
    let JsonValue { string_value, int_value, double_value } = serde_json::from_str(json.get()).ok()?;
    let number = |json| Value::Number(unquoted(Some(json)).parse().unwrap_or(f64::NAN));
    let integer = || unquoted(int_value).parse().ok().map(Value::Integer);
    string_value.map(|text| Value::Text(text.0)).or_else(integer).or_else(|| int_value.or(double_value).map(number))
}
