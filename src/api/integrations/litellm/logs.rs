//! The endpoint for LiteLLM's `generic_api` logging callback, which turns log entries into call reports.

use chrono::{DateTime, NaiveDateTime, SubsecRound, Utc};
use itertools::Itertools;
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use super::call_types::{is_lookup, is_own_refusal, operation};
use crate::{
    api::{
        integrations::{
            fields::{error_class, name_or_unknown, optional_name},
            json_text::without_python_floats,
        },
        prelude::*,
    },
    base::{
        input::{self, Fault, Scalar, list},
        values::{Count, Money, Timestamp},
        vocabulary::Operation,
    },
    domain::{record::OccurredAt, telemetry::calls::CallReport},
    policy::deduplication::Origin,
    service::{
        batch::Batch,
        telemetry::{IngestedCalls, ObservedCall, digest},
    },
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
    #[serde(rename = "completionStartTime")]
    first_token_time: Option<LogTime>,
    error_information: Option<ErrorInformation>,
    #[serde(default, deserialize_with = "list")]
    guardrail_information: Vec<GuardrailRun>,
    metadata: Option<LogMetadata>,
}

#[derive(Default, Deserialize)]
struct LogMetadata {
    user_api_key_user_id: Option<String>,
    /// Its format is partly the provider's, so it is parsed separately: unexpected usage must not reject the entry.
    usage_object: Option<Box<RawValue>>,
}

#[derive(Default, Deserialize)]
struct Usage {
    #[serde(alias = "input_tokens_details")]
    prompt_tokens_details: Option<UsageDetails>,
    #[serde(alias = "output_tokens_details")]
    completion_tokens_details: Option<UsageDetails>,
    cache_read_input_tokens: Option<Count>,
    cache_creation_input_tokens: Option<Count>,
}

#[derive(Default, Deserialize)]
struct UsageDetails {
    cached_tokens: Option<Count>,
    cache_write_tokens: Option<Count>,
    cache_creation_tokens: Option<Count>,
    reasoning_tokens: Option<Count>,
}

#[derive(Deserialize)]
struct ErrorInformation {
    error_class: Option<String>,
}

#[derive(Deserialize)]
struct GuardrailRun {
    guardrail_name: Option<String>,
    guardrail_status: Option<String>,
}

/// How a logged call ended. The entry's status is not enough, because LiteLLM logs its own refusals as failures of the
/// provider that it would have called.
#[derive(Clone, Copy, PartialEq)]
enum CallOutcome {
    Answered,
    ProviderFailed,
    /// The model answered, but a guardrail withheld the answer from the caller.
    Withheld,
    /// No model was called, or another entry reports that call.
    NoCall,
}

#[derive(Serialize, ToSchema)]
struct IngestedLogs {
    #[serde(flatten)]
    calls: IngestedCalls,
    /// The number of entries that are not model calls, such as a refused request or the retrieval of a stored response.
    skipped: usize,
}

/// What LiteLLM knows from the caller's key. `end_user` is ignored, because the caller can choose it.
#[derive(Default, Deserialize, ToSchema)]
pub struct KeyMetadata {
    pub user_api_key_user_id: Option<String>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Scalar")]
struct LogTime(DateTime<Utc>);

impl TryFrom<Scalar> for LogTime {
    type Error = &'static str;

    fn try_from(Scalar(text): Scalar) -> std::result::Result<Self, Self::Error> {
        let time = Timestamp::from_unix_seconds(&text)
            .or_else(|| text.parse().ok())
            .or_else(|| Some(text.replace(' ', "T").parse::<NaiveDateTime>().ok()?.and_utc()));
        time.map(|time| Self(time.trunc_subsecs(6))).ok_or("must be Unix seconds or an ISO 8601 time")
    }
}

/// Ingest LiteLLM's logs
///
/// This endpoint serves LiteLLM's `generic_api` callback. LiteLLM drops a whole batch on a 4xx, so the answer is 200
/// even if every record is rejected.
#[utoipa::path(
    tag = "Integrations", security(("token" = ["runtime"])),
    request_body(content = Object, content_type = "application/x-ndjson"),
    responses((status = 200, description = "The valid records were stored. Any others are listed as rejected.", body = IngestedLogs)),
)]
#[post("/v1/integrations/litellm/logs")]
pub async fn report_litellm_logs(auth: Auth<Runtime>, service: Data<Service>, body: Body<Bulk>) -> Result {
    let now = service.clock.now();
    let Batch { records, rejected, is_single } = body.parse_bytes(move |bytes| read(bytes, now)).await?;
    let entries = records.len();
    let records = records.into_iter().filter_map(|(index, call)| Some((index, call?))).collect_vec();
    let skipped = entries - records.len();
    let (calls, _) = service.telemetry.report_observed_calls(&auth, Batch { records, rejected, is_single }).await?;
    ok(&IngestedLogs { calls, skipped })
}

fn read(bytes: &[u8], now: DateTime<Utc>) -> Result<Batch<Option<ObservedCall>>> {
    let call = |json: &str| {
        let entry: LogEntry = input::deserialize(json)?;
        let outcome = entry.outcome();
        (outcome != CallOutcome::NoCall).then(|| entry.into_report(outcome, now)).transpose()
    };
    // One caller's `"temperature": NaN` would otherwise make the whole batch unreadable.
    read_records(bytes, without_python_floats, call)
}

impl LogEntry {
    fn error_class(&self) -> Option<&str> {
        self.error_information.as_ref()?.error_class.as_deref()
    }

    fn has_output(&self) -> bool {
        self.completion_tokens.is_some_and(|tokens| tokens.get() > 0)
    }

    fn outcome(&self) -> CallOutcome {
        if self.call_type.as_deref().is_some_and(is_lookup) {
            return CallOutcome::NoCall;
        }
        if self.status.as_deref() != Some("failure") {
            return CallOutcome::Answered;
        }
        let (class, runs) = (self.error_class().unwrap_or_default(), &self.guardrail_information);
        let block = runs.iter().rposition(|run| run.guardrail_status.as_deref() == Some("guardrail_intervened"));
        // No field names the stage, but a guardrail that ran twice must have allowed the request and blocked the
        // answer.
        let blocked_the_answer =
            block.is_some_and(|at| runs[..at].iter().any(|run| run.guardrail_name == runs[at].guardrail_name));
        // A blocked stream has its usage either here, or in a second entry that says "success".
        let is_stream = self.first_token_time.zip(self.end_time).is_some_and(|(first, end)| first.0 < end.0);
        match is_own_refusal(class) {
            false => CallOutcome::ProviderFailed,
            true if self.has_output() || (blocked_the_answer && !is_stream) => CallOutcome::Withheld,
            true => CallOutcome::NoCall,
        }
    }

    fn into_report(self, outcome: CallOutcome, now: DateTime<Utc>) -> std::result::Result<ObservedCall, Fault> {
        let (started, ended) = (self.start_time.0, self.end_time.unwrap_or(self.start_time).0);
        let provider = name_or_unknown("custom_llm_provider", self.custom_llm_provider.as_deref())?;
        let model = self.model.as_deref().map(|model| model.strip_prefix(&format!("{provider}/")).unwrap_or(model));
        let latency = Count::saturating(((ended - started).as_seconds_f64() * 1e3).round().max(0.0) as u64);
        let (success, cache_hit) = (outcome != CallOutcome::ProviderFailed, self.cache_hit == Some(true));
        // For most withheld answers LiteLLM logs 0 tokens, which is not what they used.
        let is_measured = outcome != CallOutcome::Withheld || self.has_output();
        let error_class = error_class(self.error_class()).filter(|_| !success);
        // The provider's id alone is not unique: it can repeat, or be "None".
        let identity = serde_json::json!([self.id, self.trace_id, started, ended]).to_string();
        let origin = self.origin();
        let metadata = self.metadata.unwrap_or_default();
        let usage = metadata.usage_object.filter(|_| is_measured).and_then(|it| serde_json::from_str(it.get()).ok());
        let usage: Usage = usage.unwrap_or_default();
        let input = usage.prompt_tokens_details.unwrap_or_default();
        let operation = self.call_type.as_deref().and_then(operation).unwrap_or(Operation::Other);
        let report = CallReport {
            id: optional_name("id", Some(&hex::encode(&Sha256::digest(identity)[..16])))?.into(),
            occurred_at: OccurredAt::checked("startTime", started, now)?,
            correlation_id: optional_name("trace_id", self.trace_id.as_deref()).unwrap_or_default(),
            configuration: optional_name("model_group", self.model_group.as_deref())?,
            actor: optional_name("metadata", metadata.user_api_key_user_id.as_deref())?,
            success,
            error_class,
            cache_hit,
            input_tokens: self.prompt_tokens.filter(|_| is_measured),
            output_tokens: self.completion_tokens.filter(|_| is_measured),
            cache_read_tokens: input.cached_tokens.max(usage.cache_read_input_tokens),
            cache_write_tokens: input
                .cache_write_tokens
                .max(input.cache_creation_tokens)
                .max(usage.cache_creation_input_tokens),
            reasoning_tokens: usage.completion_tokens_details.and_then(|output| output.reasoning_tokens),
            // LiteLLM also writes 0 for a model whose price it does not know, and then the catalogue's price is used.
            cost: self.response_cost.filter(|cost| *cost > Money::default() || cache_hit || !success),
            ..CallReport::new(operation, provider, name_or_unknown("model", model)?, latency)
        };
        Ok(ObservedCall { report, origin, is_from_gateway: true })
    }

    /// Returns what deduplication needs. The entry's id equals the response id in the call's spans, except that LiteLLM
    /// adds a suffix for a cache hit.
    fn origin(&self) -> Origin {
        let response = self.id.as_deref().and_then(|id| id.split("_cache_hit").next());
        let response = response.filter(|id| !matches!(*id, "" | "None")).map(digest);
        Origin { response, source: Some(digest("LiteLLM's log")), ..Origin::default() }
    }
}
