//! Lists the attribute names that each instrumentation library uses. No attribute that can contain content is listed,
//! so none is ever read.

use strum::EnumCount;

use crate::base::vocabulary::Operation;

/// A value that llmgov reads from a span.
#[derive(Clone, Copy, EnumCount)]
pub enum Field {
    Operation,
    Provider,
    RequestModel,
    /// A model name that wrapper spans have too, so it does not show that a span is a call.
    OtherModel,
    ResponseModel,
    ResponseId,
    Input,
    Output,
    Total,
    CacheRead,
    CacheWrite,
    Reasoning,
    /// LiteLLM's usage object, as Python's `repr` prints it.
    PrintedUsage,
    Cost,
    ErrorType,
    Actor,
    Configuration,
    /// LiteLLM's name for the configuration.
    ModelGroup,
    Seconds,
    /// The fields from here on are those of a coding agent's log records.
    EventName,
    EventModel,
    EventMilliseconds,
    Session,
    RequestId,
}

/// The attribute names of each field, in order of preference. The `gen_ai` names are OpenTelemetry's, with the current
/// ones before older ones and OpenLLMetry's. The `llm` names are mostly OpenInference's, and the `ai` names are
/// Vercel's. The names without a prefix are those of coding agents.
#[rustfmt::skip]
pub const ATTRIBUTES: [(Field, &[&str]); Field::COUNT] = [
    (Field::Operation, &["gen_ai.operation.name", "ai.operationId", "openinference.span.kind", "llm.request.type"]),
    (Field::Provider, &["gen_ai.provider.name", "gen_ai.system", "llm.provider", "llm.system", "ai.model.provider"]),
    (Field::RequestModel, &["gen_ai.request.model"]),
    (Field::OtherModel, &["llm.request.model_name", "llm.model_name", "embedding.model_name", "ai.model.id"]),
    (Field::ResponseModel, &["gen_ai.response.model", "llm.response.model_name", "ai.response.model"]),
    (Field::ResponseId, &["gen_ai.response.id", "ai.response.id"]),
    (Field::Input, &[
        "gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt",
        "ai.usage.inputTokens", "ai.usage.promptTokens", "ai.usage.tokens", CLAUDE_CODE_INPUT,
        "input_token_count",
    ]),
    (Field::Output, &[
        "gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion",
        "ai.usage.outputTokens", "ai.usage.completionTokens", "output_tokens", "output_token_count",
    ]),
    (Field::Total, &[
        "gen_ai.usage.total_tokens", "llm.usage.total_tokens", "llm.token_count.total", "ai.usage.totalTokens",
        "total_token_count",
    ]),
    (Field::CacheRead, &[
        "gen_ai.usage.cache_read.input_tokens", "gen_ai.usage.cache_read_input_tokens",
        "gen_ai.usage.details.cache_read_tokens", "llm.token_count.prompt_details.cache_read",
        "ai.usage.inputTokenDetails.cacheReadTokens", "ai.usage.cachedInputTokens", "cache_read_tokens",
        "cached_token_count", "cached_content_token_count",
    ]),
    (Field::CacheWrite, &[
        "gen_ai.usage.cache_write.input_tokens", "gen_ai.usage.cache_creation.input_tokens",
        "gen_ai.usage.cache_creation_input_tokens", "gen_ai.usage.details.cache_write_tokens",
        "llm.token_count.prompt_details.cache_write", "ai.usage.inputTokenDetails.cacheWriteTokens",
        "gen_ai.usage.cache_write_input_tokens", "cache_creation_tokens", "cache_write_token_count",
    ]),
    (Field::Reasoning, &[
        "gen_ai.usage.reasoning.output_tokens", "gen_ai.usage.reasoning_tokens",
        "gen_ai.usage.details.reasoning_tokens", "llm.token_count.completion_details.reasoning",
        "ai.usage.outputTokenDetails.reasoningTokens", "ai.usage.reasoningTokens", "reasoning_token_count",
        "thoughts_token_count",
    ]),
    (Field::PrintedUsage, &["metadata.usage_object"]),
    (Field::Cost, &[
        "gen_ai.cost.total_cost", "litellm.cost.total", "gen_ai.usage.cost", "llm.cost.total", "cost_usd",
    ]),
    (Field::ErrorType, &["error.type"]),
    // The user of a gateway's key comes first, since a caller cannot choose it.
    (Field::Actor, &[
        "metadata.user_api_key_user_id", "user.id", "enduser.id", "gen_ai.user", "llm.user",
        "traceloop.association.properties.user_id", "ai.telemetry.metadata.userId",
    ]),
    (Field::Configuration, &["llmgov.configuration", "ai.telemetry.metadata.llmgov.configuration"]),
    (Field::ModelGroup, &["litellm.model_group"]),
    (Field::Seconds, &["duration"]),
    (Field::EventName, &["event.name", EVENT_NAME_FIELD]),
    (Field::EventModel, &["model"]),
    (Field::EventMilliseconds, &["duration_ms"]),
    (Field::Session, &["session.id", "conversation.id"]),
    (Field::RequestId, &["request_id"]),
];

/// A log record can name its event in a field of its own, which is read like an attribute with this name.
pub const EVENT_NAME_FIELD: &str = "eventName";

/// The log events with which Claude Code, Codex and Gemini CLI report a model call, each with the provider. Codex has
/// such an event for every part of a stream, and only the last one has tokens.
pub const USAGE_EVENTS: [(&str, &str); 4] = [
    ("api_request", "anthropic"),
    ("claude_code.api_request", "anthropic"),
    ("codex.sse_event", "openai"),
    ("gemini_cli.api_response", "gemini"),
];

/// Claude Code passes on the count of Anthropic's API, which does not include cached tokens.
pub const CLAUDE_CODE_INPUT: &str = "input_tokens";

/// The text that precedes each count in [`Field::PrintedUsage`].
pub const PRINTED_USAGE_LABELS: [(Field, &str); 3] = [
    (Field::CacheRead, "'cached_tokens': "),
    (Field::CacheWrite, "'cache_creation_input_tokens': "),
    (Field::Reasoning, "'reasoning_tokens': "),
];

/// The operation names that mean a model call, besides LiteLLM's call types. Any other name means an agent, a tool or a
/// step.
#[rustfmt::skip]
pub const OPERATIONS: [(Operation, &[&str]); 3] = [
    (Operation::Chat, &[
        "chat", "generate_content", "LLM", "ai.generateText.doGenerate", "ai.streamText.doStream",
        "ai.generateObject.doGenerate", "ai.streamObject.doStream",
    ]),
    (Operation::Complete, &["text_completion"]),
    (Operation::Embed, &["embeddings", "embedding", "EMBEDDING", "ai.embed.doEmbed", "ai.embedMany.doEmbed"]),
];

/// A way in which an instrumentation library departs from the conventions.
#[derive(Clone, Copy, PartialEq)]
pub enum Quirk {
    /// The input count does not include cached tokens.
    InputWithoutCache,
    /// The span ends when a stream opens. A later record describes the call, with its duration in [`Field::Seconds`].
    StreamIsLogged,
    /// The library reports its own refusals as failed calls.
    RefusalIsFailure,
}

/// The quirks, by the prefix of the instrumentation scope's name.
pub const QUIRKS: [(&str, Quirk); 3] = [
    ("opentelemetry.instrumentation.botocore", Quirk::InputWithoutCache),
    ("logfire.", Quirk::StreamIsLogged),
    ("litellm", Quirk::RefusalIsFailure),
];
