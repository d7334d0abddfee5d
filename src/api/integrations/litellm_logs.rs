//! LiteLLM's `generic_api` logging callback.

use chrono::{DateTime, NaiveDateTime, SubsecRound, Utc};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{error_class, name, name_or_unknown};
use crate::{
    api::prelude::*,
    policy::{
        input::{self, Fault},
        values::{Count, Money, Timestamp},
        vocabulary::Operation,
    },
    service::telemetry::{CallReport, IngestedCalls},
    store::record::OccurredAt,
};

#[derive(Deserialize)]
struct LogEntry {
    id: Option<String>,
    trace_id: Option<String>,
    call_type: Option<String>,
    status: Option<String>,
    model: Option<String>,
    model_group: Option<String>,
    custom_llm_provider: Option<String>,
    prompt_tokens: Option<Count>,
    completion_tokens: Option<Count>,
    response_cost: Option<Money>,
    cache_hit: Option<bool>,
    #[serde(rename = "startTime")]
    start_time: LogTime,
    #[serde(rename = "endTime")]
    end_time: Option<LogTime>,
    error_information: Option<ErrorInformation>,
    metadata: Option<KeyMetadata>,
}

#[derive(Deserialize)]
struct ErrorInformation {
    error_class: Option<String>,
}

/// What LiteLLM knows from the caller's key. `end_user` is not read: the caller chooses it.
#[derive(Default, Deserialize, ToSchema)]
pub struct KeyMetadata {
    pub user_api_key_user_id: Option<String>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Value")]
struct LogTime(DateTime<Utc>);

impl TryFrom<Value> for LogTime {
    type Error = &'static str;

    fn try_from(value: Value) -> std::result::Result<Self, Self::Error> {
        let from_text = |text: &str| {
            text.parse().ok().or_else(|| Some(text.replace(' ', "T").parse::<NaiveDateTime>().ok()?.and_utc()))
        };
        let from_seconds = |seconds: f64| DateTime::from_timestamp_micros((seconds * 1e6).round() as i64);
        let time = value.as_f64().and_then(from_seconds).or_else(|| from_text(value.as_str()?));
        time.map(|time| Self(time.trunc_subsecs(6))).ok_or("must be Unix seconds or an ISO 8601 time")
    }
}

/// Take in LiteLLM's logs
///
/// For its `generic_api` callback. LiteLLM drops a whole batch on a 4xx, so the answer is 200 even if every record is rejected.
#[utoipa::path(
    tag = "Integrations", security(("token" = ["runtime"])),
    request_body(content = Object, content_type = "application/x-ndjson"),
    responses((status = 200, description = "The good records are committed.", body = IngestedCalls)),
)]
#[post("/v1/integrations/litellm/logs")]
pub async fn report_litellm_logs(_: Auth<Runtime>, service: Data<Service>, body: Body<Bulk>) -> Result {
    let batch = body.parse_text(move |text| {
        Ok(split_records(text)?.into_iter().map(|json| input::deserialize::<LogEntry>(json)?.call()).collect())
    });
    ok(&service.report_calls(batch.await?).await?)
}

impl LogEntry {
    fn call(self) -> std::result::Result<CallReport, Fault> {
        let (started, ended) = (self.start_time.0, self.end_time.unwrap_or(self.start_time).0);
        let provider = name_or_unknown("custom_llm_provider", self.custom_llm_provider.as_deref())?;
        let model = self.model.as_deref().map(|model| model.strip_prefix(&format!("{provider}/")).unwrap_or(model));
        let latency = Count::saturating(((ended - started).as_seconds_f64() * 1e3).round().max(0.0) as u64);
        let (success, cache_hit) = (self.status.as_deref() != Some("failure"), self.cache_hit == Some(true));
        // The provider's id can repeat, or be "None".
        let identity = serde_json::json!([self.id, self.trace_id, started, ended]).to_string();
        Ok(CallReport {
            id: name("id", Some(&hex::encode(&Sha256::digest(identity)[..16])))?.into(),
            occurred_at: OccurredAt::try_from(Some(Timestamp(started)))
                .map_err(|cause| Fault::at_field("startTime", cause))?,
            correlation_id: name("trace_id", self.trace_id.as_deref()).unwrap_or_default(),
            configuration: name("model_group", self.model_group.as_deref())?,
            actor: name("metadata", self.metadata.unwrap_or_default().user_api_key_user_id.as_deref())?,
            success,
            error_class: error_class(self.error_information.as_ref().and_then(|error| error.error_class.as_deref())),
            cache_hit,
            input_tokens: self.prompt_tokens,
            output_tokens: self.completion_tokens,
            // LiteLLM also writes 0 for a model whose price it does not know; the catalogue may.
            cost: self.response_cost.filter(|cost| *cost > Money::default() || cache_hit || !success),
            ..CallReport::new(operation(self.call_type.as_deref()), provider, name_or_unknown("model", model)?, latency)
        })
    }
}

fn operation(call_type: Option<&str>) -> Operation {
    match call_type.unwrap_or_default() {
        "completion" | "acompletion" | "responses" | "aresponses" | "anthropic_messages" => Operation::Chat,
        "text_completion" | "atext_completion" => Operation::Complete,
        "embedding" | "aembedding" => Operation::Embed,
        "image_generation" | "aimage_generation" | "image_edit" | "aimage_edit" => Operation::Image,
        "transcription" | "atranscription" => Operation::Transcribe,
        "speech" | "aspeech" => Operation::Speech,
        _ => Operation::Other,
    }
}
