//! LiteLLM's words for kinds of call and of refusal, which are in both its log and its spans.

use crate::base::vocabulary::Operation;

const CALL_TYPES: &[(Operation, &[&str])] = &[
    (
        Operation::Chat,
        &["completion", "responses", "anthropic_messages", "generate_content", "generate_content_stream"],
    ),
    (Operation::Complete, &["text_completion"]),
    (Operation::Embed, &["embedding"]),
    (Operation::Image, &["image_generation", "image_edit"]),
    (Operation::Transcribe, &["transcription"]),
    (Operation::Speech, &["speech"]),
    (Operation::Other, &["rerank", "moderation", "ocr", "compact_responses", "llm_passthrough_route"]),
];

/// Each word has an asynchronous form that begins with `a`.
fn is_among(words: &[&str], word: &str) -> bool {
    words.contains(&word) || word.strip_prefix('a').is_some_and(|word| words.contains(&word))
}

pub fn operation(call_type: &str) -> Option<Operation> {
    CALL_TYPES.iter().find(|(_, words)| is_among(words, call_type)).map(|(operation, _)| *operation)
}

/// Whether it only handles something that is stored. Any usage that it shows is that of the call that made it.
pub fn is_lookup(call_type: &str) -> bool {
    call_type.split('_').any(|word| is_among(&["get", "retrieve", "list", "delete", "cancel", "status"], word))
        || ["file_content", "video_content"].iter().any(|end| call_type.ends_with(end))
}

/// The proxy's checks of the key, its limits and the request raise these.
pub fn is_own_refusal(error_class: &str) -> bool {
    error_class.starts_with("Proxy")
        || matches!(error_class, "GuardrailRaisedException" | "HTTPException" | "BudgetExceededError")
}
