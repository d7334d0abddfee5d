//! Reads OTLP's JSON form. `opentelemetry-proto` can, but fails a whole export over what the
//! specification allows: a null, a `"NaN"`, an unknown field in a value.

use opentelemetry_proto::tonic::{
    collector::trace::v1::ExportTraceServiceRequest,
    common::v1::{AnyValue, KeyValue, any_value::Value},
    resource::v1::Resource,
    trace::v1::{ResourceSpans, ScopeSpans, Span, Status, status::StatusCode},
};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::policy::input::Object;

/// Absent and null both mean empty.
type List<T> = Option<Vec<Object<T>>>;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct JsonExport<'a> {
    #[serde(borrow)]
    resource_spans: List<JsonResourceSpans<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JsonResourceSpans<'a> {
    #[serde(borrow)]
    resource: Option<JsonResource<'a>>,
    scope_spans: List<JsonScopeSpans<'a>>,
}

#[derive(Deserialize)]
struct JsonResource<'a> {
    #[serde(borrow)]
    attributes: List<JsonAttribute<'a>>,
}

#[derive(Deserialize)]
struct JsonScopeSpans<'a> {
    #[serde(borrow)]
    spans: List<JsonSpan<'a>>,
}

/// Its scalars are read later, so that a bad one rejects this span alone.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JsonSpan<'a> {
    #[serde(borrow)]
    trace_id: Option<&'a RawValue>,
    span_id: Option<&'a RawValue>,
    start_time_unix_nano: Option<&'a RawValue>,
    end_time_unix_nano: Option<&'a RawValue>,
    attributes: List<JsonAttribute<'a>>,
    status: Option<JsonStatus<'a>>,
}

#[derive(Deserialize)]
struct JsonStatus<'a> {
    #[serde(borrow)]
    code: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct JsonAttribute<'a> {
    key: Option<String>,
    #[serde(borrow)]
    value: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JsonValue<'a> {
    string_value: Option<String>,
    #[serde(borrow)]
    int_value: Option<&'a RawValue>,
    double_value: Option<&'a RawValue>,
}

impl From<JsonExport<'_>> for ExportTraceServiceRequest {
    fn from(export: JsonExport) -> Self {
        let scope = |scope: JsonScopeSpans| ScopeSpans { spans: each(scope.spans, span), ..Default::default() };
        let resource = |it: JsonResource| Resource { attributes: each(it.attributes, attribute), ..Default::default() };
        let group = |group: JsonResourceSpans| ResourceSpans {
            resource: group.resource.map(resource),
            scope_spans: each(group.scope_spans, scope),
            ..Default::default()
        };
        Self { resource_spans: each(export.resource_spans, group) }
    }
}

fn each<T, U>(list: List<T>, convert: impl Fn(T) -> U) -> Vec<U> {
    list.into_iter().flatten().map(|Object(entry)| convert(entry)).collect()
}

/// A number may be written with quotes or without.
fn bare(json: Option<&RawValue>) -> &str {
    json.map_or("", |json| json.get().trim_matches('"'))
}

fn span(span: JsonSpan) -> Span {
    let nanoseconds = |json| {
        let text = bare(json);
        text.parse().unwrap_or_else(|_| text.parse::<f64>().unwrap_or_default() as u64)
    };
    // The specification wants the number, but generic protobuf printers write the name.
    let has_failed = matches!(bare(span.status.and_then(|status| status.code)), "2" | "STATUS_CODE_ERROR");
    Span {
        trace_id: hex::decode(bare(span.trace_id)).unwrap_or_default(),
        span_id: hex::decode(bare(span.span_id)).unwrap_or_default(),
        start_time_unix_nano: nanoseconds(span.start_time_unix_nano),
        end_time_unix_nano: nanoseconds(span.end_time_unix_nano),
        attributes: each(span.attributes, attribute),
        status: has_failed.then(|| Status { code: StatusCode::Error.into(), ..Default::default() }),
        ..Default::default()
    }
}

/// A value that cannot be read is empty: a prompt cut inside a surrogate pair must not cost the span.
fn attribute(attribute: JsonAttribute) -> KeyValue {
    let value = attribute.value.and_then(|json| serde_json::from_str::<JsonValue>(json.get()).ok()).and_then(|it| {
        let number = |json| Value::DoubleValue(bare(Some(json)).parse().unwrap_or(f64::NAN));
        let whole = bare(it.int_value).parse().ok().map(Value::IntValue);
        it.string_value.map(Value::StringValue).or(whole).or_else(|| it.int_value.or(it.double_value).map(number))
    });
    KeyValue { key: attribute.key.unwrap_or_default(), value: Some(AnyValue { value }), ..Default::default() }
}
