//! What each instrumentation calls things. No attribute that can hold content is listed, so none is read.

use strum::EnumCount;

use crate::base::vocabulary::Operation;

#[derive(Clone, Copy, EnumCount)]
pub enum Field {
    Operation,
    Provider,
    RequestModel,
    /// Wrappers have it too, so it does not make a span a call.
    OtherModel,
    ResponseModel,
    ResponseId,
    Input,
    Output,
    Total,
    CacheRead,
    CacheWrite,
    Reasoning,
    /// LiteLLM's usage, as Python prints it.
    PrintedUsage,
    Cost,
    ErrorType,
    Actor,
    Configuration,
    /// LiteLLM's name for the configuration.
    ModelGroup,
    Seconds,
}

/// The first attribute that a span has gives the field. `gen_ai` is OpenTelemetry's, with older names and
/// OpenLLMetry's behind the current ones; `llm` is mostly OpenInference's, and `ai` is Vercel's.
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
        "ai.usage.inputTokens", "ai.usage.promptTokens", "ai.usage.tokens",
    ]),
    (Field::Output, &[
        "gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion",
        "ai.usage.outputTokens", "ai.usage.completionTokens",
    ]),
    (Field::Total, &[
        "gen_ai.usage.total_tokens", "llm.usage.total_tokens", "llm.token_count.total", "ai.usage.totalTokens",
    ]),
    (Field::CacheRead, &[
        "gen_ai.usage.cache_read.input_tokens", "gen_ai.usage.cache_read_input_tokens",
        "gen_ai.usage.details.cache_read_tokens", "llm.token_count.prompt_details.cache_read",
        "ai.usage.inputTokenDetails.cacheReadTokens", "ai.usage.cachedInputTokens",
    ]),
    (Field::CacheWrite, &[
        "gen_ai.usage.cache_write.input_tokens", "gen_ai.usage.cache_creation.input_tokens",
        "gen_ai.usage.cache_creation_input_tokens", "gen_ai.usage.details.cache_write_tokens",
        "llm.token_count.prompt_details.cache_write", "ai.usage.inputTokenDetails.cacheWriteTokens",
    ]),
    (Field::Reasoning, &[
        "gen_ai.usage.reasoning.output_tokens", "gen_ai.usage.reasoning_tokens",
        "gen_ai.usage.details.reasoning_tokens", "llm.token_count.completion_details.reasoning",
        "ai.usage.outputTokenDetails.reasoningTokens", "ai.usage.reasoningTokens",
    ]),
    (Field::PrintedUsage, &["metadata.usage_object"]),
    (Field::Cost, &["gen_ai.cost.total_cost", "litellm.cost.total"]),
    (Field::ErrorType, &["error.type"]),
    // The user of a gateway's key comes first, since a caller cannot choose it.
    (Field::Actor, &[
        "metadata.user_api_key_user_id", "user.id", "enduser.id", "gen_ai.user", "llm.user",
        "traceloop.association.properties.user_id", "ai.telemetry.metadata.userId",
    ]),
    (Field::Configuration, &["llmgov.configuration", "ai.telemetry.metadata.llmgov.configuration"]),
    (Field::ModelGroup, &["litellm.model_group"]),
    (Field::Seconds, &["duration"]),
];

/// What stands before each count in [`Field::PrintedUsage`].
pub const PRINTED: [(Field, &str); 3] = [
    (Field::CacheRead, "'cached_tokens': "),
    (Field::CacheWrite, "'cache_creation_input_tokens': "),
    (Field::Reasoning, "'reasoning_tokens': "),
];

/// The operations that are model calls, besides LiteLLM's call types. Any other is an agent, a tool or a step.
#[rustfmt::skip]
pub const OPERATIONS: [(Operation, &[&str]); 3] = [
    (Operation::Chat, &[
        "chat", "generate_content", "LLM", "ai.generateText.doGenerate", "ai.streamText.doStream",
        "ai.generateObject.doGenerate", "ai.streamObject.doStream",
    ]),
    (Operation::Complete, &["text_completion"]),
    (Operation::Embed, &["embeddings", "embedding", "EMBEDDING", "ai.embed.doEmbed", "ai.embedMany.doEmbed"]),
];

#[derive(Clone, Copy, PartialEq)]
pub enum Quirk {
    /// Its input count leaves out the cache's tokens.
    InputWithoutCache,
    /// Its span ends as a stream opens. The call is in a later record, which has its duration in [`Field::Seconds`].
    StreamIsLogged,
    /// It reports its own refusals as failed calls.
    RefusalIsFailure,
}

/// By how the name of the instrumentation scope begins.
pub const QUIRKS: [(&str, Quirk); 3] = [
    ("opentelemetry.instrumentation.botocore", Quirk::InputWithoutCache),
    ("logfire.", Quirk::StreamIsLogged),
    ("litellm", Quirk::RefusalIsFailure),
];
