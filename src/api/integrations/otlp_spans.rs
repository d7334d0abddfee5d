//! Turns GenAI spans into telemetry calls.

use chrono::{DateTime, SubsecRound};
use opentelemetry_proto::tonic::{
    collector::trace::v1::ExportTraceServiceRequest,
    common::v1::{KeyValue, any_value::Value},
    trace::v1::{Span, status::StatusCode},
};

use super::{error_class, name, name_or_unknown};
use crate::{
    policy::{
        catalogue::Catalogue,
        input::Fault,
        values::{Count, Timestamp},
        vocabulary::Operation,
    },
    service::telemetry::CallReport,
    store::record::OccurredAt,
};

const REQUEST_MODEL: &str = "gen_ai.request.model";

pub fn calls_in<'a>(
    traces: &'a ExportTraceServiceRequest,
    catalogue: &'a Catalogue,
) -> impl Iterator<Item = Result<CallReport, Fault>> + 'a {
    traces.resource_spans.iter().flat_map(move |group| {
        let resource = group.resource.as_ref().map_or(&[][..], |resource| &resource.attributes);
        let spans =
            group.scope_spans.iter().flat_map(|scope| &scope.spans).map(move |span| GenAiSpan { span, resource });
        spans.filter_map(move |span| Some(span.call(span.operation()?, catalogue)))
    })
}

struct GenAiSpan<'a> {
    span: &'a Span,
    /// An application can name its configuration once, here.
    resource: &'a [KeyValue],
}

impl GenAiSpan<'_> {
    /// The value under the first of `keys` that has one; later keys are older names.
    fn value(&self, keys: &[&str]) -> Option<&Value> {
        let attributes = || {
            self.span.attributes.iter().chain(self.resource.iter().take(256).filter(|it| it.key.starts_with("llmgov.")))
        };
        keys.iter().find_map(|key| attributes().find(|attribute| attribute.key == *key)?.value.as_ref()?.value.as_ref())
    }

    fn text(&self, keys: &[&str]) -> Option<&str> {
        match self.value(keys)? {
            Value::StringValue(text) => Some(text),
            _ => None,
        }
    }

    fn count(&self, keys: &[&str]) -> Result<Option<Count>, Fault> {
        let number = self.value(keys).map(|value| match value {
            Value::IntValue(number) => *number as f64,
            Value::DoubleValue(number) => *number,
            Value::StringValue(digits) => digits.parse().unwrap_or(f64::NAN),
            _ => f64::NAN,
        });
        number.map(Count::try_from).transpose().map_err(|cause| Fault::at_field(keys[0], cause))
    }

    /// `None` for a span that is no model call.
    fn operation(&self) -> Option<Operation> {
        match self.text(&["gen_ai.operation.name"]) {
            Some("chat" | "generate_content") => Some(Operation::Chat),
            Some("text_completion") => Some(Operation::Complete),
            Some("embeddings") => Some(Operation::Embed),
            Some(_) => None,
            None => self.text(&[REQUEST_MODEL]).map(|_| Operation::Other),
        }
    }

    fn call(&self, operation: Operation, catalogue: &Catalogue) -> Result<CallReport, Fault> {
        let span = self.span;
        if span.trace_id.len() != 16 || span.span_id.len() != 8 {
            return Err(Fault::at_field("spanId", "must be 8 bytes, with a traceId of 16 (in JSON, as hex)"));
        }
        let named = |key| name(key, self.text(&[key]));
        let started =
            DateTime::from_timestamp_nanos(span.start_time_unix_nano.try_into().unwrap_or(i64::MAX)).trunc_subsecs(6);
        let milliseconds =
            span.end_time_unix_nano.saturating_sub(span.start_time_unix_nano).saturating_add(500_000) / 1_000_000;
        let provider = name_or_unknown("gen_ai.provider.name", self.text(&["gen_ai.provider.name", "gen_ai.system"]))?;
        let model = name_or_unknown(REQUEST_MODEL, self.text(&[REQUEST_MODEL, "gen_ai.response.model"]))?;
        let (trace, error_type) =
            (hex::encode(&span.trace_id), self.text(&["error.type"]).filter(|text| !text.is_empty()));
        let has_error_status = span.status.as_ref().is_some_and(|status| status.code() == StatusCode::Error);
        let actor = match self.value(&["user.id"]) {
            Some(Value::IntValue(number)) => name("user.id", Some(&number.to_string()))?,
            _ => named("user.id")?,
        };
        let call = CallReport {
            id: name("spanId", Some(&format!("{trace}-{}", hex::encode(&span.span_id))))?.into(),
            occurred_at: OccurredAt::try_from(Some(Timestamp(started)))
                .map_err(|cause| Fault::at_field("startTimeUnixNano", cause))?,
            correlation_id: name("traceId", Some(&trace))?,
            configuration: named("llmgov.configuration")?,
            actor,
            success: !has_error_status && error_type.is_none(),
            error_class: error_class(error_type),
            served_model: named("gen_ai.response.model")?,
            input_tokens: self.count(&["gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens"])?,
            output_tokens: self.count(&["gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens"])?,
            ..CallReport::new(operation, provider, model, Count::saturating(milliseconds))
        };
        // Providers answer under a dated name of the requested model, which a catalogue seldom lists.
        let priced_as =
            call.served_model.iter().chain([&call.model]).find_map(|model_id| call.model_in(catalogue, model_id));
        Ok(CallReport { cost: priced_as.and_then(|model| call.cost_on(model)), ..call })
    }
}
