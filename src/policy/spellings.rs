//! How other systems spell the names of providers and models.

use std::{iter::successors, sync::LazyLock};

use regex::Regex;

/// Each vendor under LiteLLM's name for it, with its other spellings in lower case.
const VENDORS: &[(&str, &[&str])] = &[
    ("openai", &["text-completion-openai"]),
    ("azure", &["azure.ai.openai", "az.ai.openai", "azure_openai", "azure-openai", "azure_text"]),
    ("azure_ai", &["azure.ai.inference", "az.ai.inference"]),
    ("bedrock", &["aws.bedrock", "aws_bedrock", "aws", "amazon-bedrock", "amazon_bedrock", "bedrock_converse"]),
    ("gemini", &["gcp.gemini", "gcp.gen_ai", "google", "google-gla", "google_genai"]),
    ("vertex_ai", &["gcp.vertex_ai", "vertex", "vertexai", "vertex_ai_beta", "google.vertex", "google-vertex"]),
    ("mistral", &["mistral_ai", "mistralai"]),
    ("cohere", &["cohere_chat"]),
    ("ollama", &["ollama_chat"]),
    ("fireworks_ai", &["fireworks", "fireworks_ai-embedding-models"]),
    ("together_ai", &["together", "togetherai"]),
    ("watsonx", &["ibm.watsonx.ai"]),
    ("xai", &["x_ai"]),
];

/// Returns the canonical name for any of a vendor's spellings. `name` must be in lower case.
pub fn vendor(name: &str) -> &str {
    // LiteLLM divides Vertex AI by the makers of the models.
    let name = if name.starts_with("vertex_ai-") { "vertex_ai" } else { name };
    VENDORS.iter().find(|(_, others)| others.contains(&name)).map_or(name, |(vendor, _)| vendor)
}

/// Returns `google.vertex.chat`, then `google.vertex`, then `google`. Some sources append the API that they used.
pub fn dotted_prefixes(name: &str) -> impl Iterator<Item = &str> {
    successors(Some(name), |name| Some(name.rsplit_once('.')?.0))
}

/// Returns a model's name without a trailing date such as `-2024-07-18`, `-20240718`, `@20240718`, `-07-2024`, `-0718`
/// or `-2407`.
pub fn undated(model: &str) -> &str {
    static DATE: LazyLock<Regex> = LazyLock::new(|| {
        let (year, month, day) = ("[23][0-9]", "(0[1-9]|1[0-2])", "(0[1-9]|[12][0-9]|3[01])");
        let dates = format!("20{year}-?{month}-?{day}|{month}-20{year}|{month}{day}|{year}{month}");
        Regex::new(&format!("[-@]({dates})$")).expect("the pattern is valid")
    });
    DATE.find(model).map_or(model, |date| &model[..date.start()])
}
