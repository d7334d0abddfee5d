//! Reads a request as LiteLLM's hook sees it, in the format of OpenAI Chat, OpenAI Responses or Anthropic.

use itertools::Itertools;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::tools::{Declaration, ParsedRequest, bad_messages, read_messages};
use crate::{
    base::{
        input::{Bounded, Fault, Fields},
        values::{Count, Name},
    },
    policy::transcript::{AnswerPart, Sizes, Transcript},
};

const MAX_FIELDS: usize = 1_000;

/// What a field of a request means for the decision.
#[derive(Clone, Copy)]
enum FieldRole {
    Tools,
    McpServers,
    /// The field makes the provider, or LiteLLM, run the tool with this name.
    HostedTool(&'static str),
    Instructions,
    Messages,
    /// The provider adds messages that llmgov does not see.
    History,
    Model,
    /// The field is not allowed, for this reason.
    Refused(&'static str),
}

const REROUTES_CALL: FieldRole =
    FieldRole::Refused("could take the call to a model that its configuration does not describe");
const HIDES_TOOLS: FieldRole = FieldRole::Refused("can offer tools that llmgov does not see");

/// The fields that affect the decision. All other fields are allowed.
const FIELDS: [(&str, FieldRole); 30] = [
    ("tools", FieldRole::Tools),
    ("functions", FieldRole::Tools),
    ("additional_tools", FieldRole::Tools),
    ("mcp_servers", FieldRole::McpServers),
    ("web_search_options", FieldRole::HostedTool("web_search")),
    ("search_parameters", FieldRole::HostedTool("web_search")),
    ("enable_search", FieldRole::HostedTool("web_search")),
    ("vector_store_ids", FieldRole::HostedTool("file_search")),
    ("data_sources", FieldRole::HostedTool("file_search")),
    ("system", FieldRole::Instructions),
    ("instructions", FieldRole::Instructions),
    ("messages", FieldRole::Messages),
    ("input", FieldRole::Messages),
    ("previous_response_id", FieldRole::History),
    ("conversation", FieldRole::History),
    ("model", FieldRole::Model),
    ("models", REROUTES_CALL),
    ("fallbacks", REROUTES_CALL),
    ("context_window_fallbacks", REROUTES_CALL),
    ("content_policy_fallbacks", REROUTES_CALL),
    ("context_window_fallback_dict", REROUTES_CALL),
    ("user_config", REROUTES_CALL),
    ("api_base", REROUTES_CALL),
    ("base_url", REROUTES_CALL),
    ("prompt", HIDES_TOOLS),
    ("plugins", HIDES_TOOLS),
    ("toolConfig", HIDES_TOOLS),
    ("cachedContent", HIDES_TOOLS),
    ("cached_content", HIDES_TOOLS),
    ("background", FieldRole::Refused("would have the answer fetched later, without a decision")),
];

/// LiteLLM merges the contents of these fields into the request after the hook has run.
const OVERRIDE_FIELDS: [&str; 2] = ["extra_body", "router_settings_override"];

#[derive(Deserialize)]
pub struct Request(Fields<Box<RawValue>, MAX_FIELDS>);

#[derive(Deserialize)]
struct Server {
    name: Name,
}

#[derive(Deserialize)]
struct Message {
    tools: Option<Vec<Box<RawValue>>>,
}

fn entries(field: &str, json: &RawValue) -> Result<Vec<Box<RawValue>>, Fault> {
    let read = serde_json::from_str(json.get()).map(|entries: Bounded<_>| entries.0);
    read.map_err(|_| Fault::at_field(field, "must be an array of at most 5000 entries"))
}

impl Request {
    fn get(&self, field: &str) -> Option<&RawValue> {
        let (_, json) = self.0.0.iter().rfind(|(name, _)| name == field)?;
        (!matches!(json.get(), "null" | "false" | "[]" | "\"\"")).then_some(json)
    }

    fn known_fields(&self) -> impl Iterator<Item = (&'static str, FieldRole, &RawValue)> {
        FIELDS.iter().filter_map(|&(field, role)| Some((field, role, self.get(field)?)))
    }

    pub fn model(&self) -> Option<String> {
        serde_json::from_str(self.get("model")?.get()).ok()
    }

    /// Returns the tools and messages that the request offers the model. Only a chat has messages. For any other call,
    /// only the size of the input is measured.
    pub fn offered(&self, is_chat: bool) -> Result<ParsedRequest, Fault> {
        self.check_overrides()?;
        let mut offered = ParsedRequest { max_output_tokens: self.max_output_tokens(), ..ParsedRequest::default() };
        for (field, role, json) in self.known_fields() {
            match role {
                FieldRole::Tools => offered.declarations.extend(Declaration::list(field, entries(field, json)?)?),
                FieldRole::McpServers => {
                    for entry in entries(field, json)? {
                        let server = serde_json::from_str::<Server>(entry.get()).ok();
                        let tool = server.and_then(|server| format!("mcp_{}", server.name).parse().ok());
                        let tool = tool.ok_or_else(|| Fault::at_field(field, "must name each server"))?;
                        offered.declarations.push(Declaration::hosted(field, entry, tool));
                    }
                }
                FieldRole::HostedTool(tool) => {
                    offered.declarations.push(Declaration::hosted(field, json.to_owned(), Name::constant(tool)));
                }
                _ if !is_chat && matches!(field, "prompt" | "input") => {
                    offered.messages.prose_bytes += json.get().len() as u64;
                }
                FieldRole::Refused(reason) => return Err(Fault::at_field(field, format!("{reason}; leave it out."))),
                FieldRole::Instructions | FieldRole::Messages | FieldRole::History | FieldRole::Model => {}
            }
        }
        if is_chat {
            let messages = self.messages();
            offered.messages = read_messages::<Sizes>("messages", &messages)?;
            offered.hosted_in_messages = hosted_tools_in(&messages, &offered.messages)?;
        }
        Ok(offered)
    }

    /// Returns the transcript including the answer, or `None` if the provider stores a part of it. Rules then assume
    /// the worst about the history.
    pub fn transcript(&self, answer: &[AnswerPart]) -> Result<Option<Transcript>, Fault> {
        let is_whole = !self.known_fields().any(|(_, role, _)| matches!(role, FieldRole::History));
        is_whole
            .then(|| Transcript::with_answer(&self.messages(), answer).map_err(|_| bad_messages("messages")))
            .transpose()
    }

    /// Returns the instructions and the messages as one JSON array.
    fn messages(&self) -> String {
        let messages = self.known_fields().filter_map(|(_, role, json)| {
            let listed = json.get().strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
            match (role, listed) {
                (FieldRole::Instructions, _) => Some(format!(r#"{{"role":"system","content":{json}}}"#)),
                (FieldRole::Messages, None) => Some(format!(r#"{{"role":"user","content":{json}}}"#)),
                (FieldRole::Messages, Some(items)) => Some(items.to_owned()),
                _ => None,
            }
        });
        format!("[{}]", messages.format(","))
    }

    fn check_overrides(&self) -> Result<(), Fault> {
        for outer in OVERRIDE_FIELDS {
            let Some(json) = self.get(outer) else { continue };
            let inner: Self =
                serde_json::from_str(json.get()).map_err(|_| Fault::at_field(outer, "must be an object"))?;
            let nested = OVERRIDE_FIELDS.into_iter().filter(|field| inner.get(field).is_some());
            if let Some(field) = inner.known_fields().map(|(field, ..)| field).chain(nested).next() {
                return Err(Fault::new(
                    format!("/{outer}/{field}"),
                    "would replace what llmgov has checked; leave it out.",
                ));
            }
        }
        Ok(())
    }

    fn max_output_tokens(&self) -> Option<Count> {
        let number = |field| self.get(field)?.get().parse::<u64>().ok();
        let each = ["max_tokens", "max_completion_tokens", "max_output_tokens"].into_iter().filter_map(number).max()?;
        Some(Count::saturating(each.saturating_mul(number("n").unwrap_or(1))))
    }
}

/// Returns the hosted tools among those that the messages declare. A tool counts as hosted unless a message declares it
/// as the application's own.
fn hosted_tools_in(messages: &str, sizes: &Sizes) -> Result<Vec<Name>, Fault> {
    if sizes.tools.is_empty() {
        return Ok(Vec::new());
    }
    let entries = read_messages::<Vec<Message>>("messages", messages)?.into_iter().flat_map(|it| it.tools).flatten();
    let declarations = Declaration::list("additional_tools", entries.collect())?;
    let mut own =
        declarations.iter().filter(|it| !it.is_hosted).flat_map(|it| &it.tools).map(|it| it.name.clone()).counts();
    // Each declaration of an application's tool accounts for only one occurrence of its name.
    let is_hosted = |name: &&Name| match own.get_mut(*name) {
        Some(remaining) if *remaining > 0 => {
            *remaining -= 1;
            false
        }
        _ => true,
    };
    Ok(sizes.tools.iter().map(|tool| &tool.name).filter(is_hosted).cloned().collect())
}
