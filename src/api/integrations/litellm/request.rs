//! A request as LiteLLM holds it, in the shape of OpenAI Chat or Responses, or Anthropic's.

use itertools::Itertools;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::shown::{Declaration, Offered, bad_messages, read_messages};
use crate::{
    base::{
        input::{Bounded, Fault, Fields},
        values::{Count, Name},
    },
    policy::transcript::{AnswerPart, Sizes, Transcript},
};

const MOST_FIELDS: usize = 1_000;

#[derive(Clone, Copy)]
enum Meaning {
    Tools,
    McpServers,
    /// It has the provider, or LiteLLM, run the tool of this name.
    Switch(&'static str),
    Instructions,
    Messages,
    /// The provider adds messages that llmgov does not see.
    History,
    Model,
    /// With why.
    Refused(&'static str),
}

const ELSEWHERE: Meaning = Meaning::Refused("could take the call to a model that its configuration does not describe");
const UNSEEN_TOOLS: Meaning = Meaning::Refused("can offer tools that llmgov does not see");

/// All other fields pass.
const FIELDS: [(&str, Meaning); 30] = [
    ("tools", Meaning::Tools),
    ("functions", Meaning::Tools),
    ("additional_tools", Meaning::Tools),
    ("mcp_servers", Meaning::McpServers),
    ("web_search_options", Meaning::Switch("web_search")),
    ("search_parameters", Meaning::Switch("web_search")),
    ("enable_search", Meaning::Switch("web_search")),
    ("vector_store_ids", Meaning::Switch("file_search")),
    ("data_sources", Meaning::Switch("file_search")),
    ("system", Meaning::Instructions),
    ("instructions", Meaning::Instructions),
    ("messages", Meaning::Messages),
    ("input", Meaning::Messages),
    ("previous_response_id", Meaning::History),
    ("conversation", Meaning::History),
    ("model", Meaning::Model),
    ("models", ELSEWHERE),
    ("fallbacks", ELSEWHERE),
    ("context_window_fallbacks", ELSEWHERE),
    ("content_policy_fallbacks", ELSEWHERE),
    ("context_window_fallback_dict", ELSEWHERE),
    ("user_config", ELSEWHERE),
    ("api_base", ELSEWHERE),
    ("base_url", ELSEWHERE),
    ("prompt", UNSEEN_TOOLS),
    ("plugins", UNSEEN_TOOLS),
    ("toolConfig", UNSEEN_TOOLS),
    ("cachedContent", UNSEEN_TOOLS),
    ("cached_content", UNSEEN_TOOLS),
    ("background", Meaning::Refused("would have the answer fetched later, unjudged")),
];

/// LiteLLM lays their fields over the request after the hook has run.
const OVERLAYS: [&str; 2] = ["extra_body", "router_settings_override"];

#[derive(Deserialize)]
pub struct Request(Fields<Box<RawValue>, MOST_FIELDS>);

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

    fn known(&self) -> impl Iterator<Item = (&'static str, Meaning, &RawValue)> {
        FIELDS.iter().filter_map(|&(field, meaning)| Some((field, meaning, self.get(field)?)))
    }

    pub fn model(&self) -> Option<String> {
        serde_json::from_str(self.get("model")?.get()).ok()
    }

    /// Only a chat has messages; of any other call, the input is just measured.
    pub fn offered(&self, is_chat: bool) -> Result<Offered, Fault> {
        self.check_overlays()?;
        let mut offered = Offered { max_output_tokens: self.max_output_tokens(), ..Offered::default() };
        for (field, meaning, json) in self.known() {
            match meaning {
                Meaning::Tools => offered.declarations.extend(Declaration::list(field, entries(field, json)?)?),
                Meaning::McpServers => {
                    for entry in entries(field, json)? {
                        let server = serde_json::from_str::<Server>(entry.get()).ok();
                        let tool = server.and_then(|server| format!("mcp_{}", server.name).parse().ok());
                        let tool = tool.ok_or_else(|| Fault::at_field(field, "must name each server"))?;
                        offered.declarations.push(Declaration::hosted(field, entry, tool));
                    }
                }
                Meaning::Switch(tool) => {
                    offered.declarations.push(Declaration::hosted(field, json.to_owned(), Name::constant(tool)));
                }
                _ if !is_chat && matches!(field, "prompt" | "input") => {
                    offered.messages.prose_bytes += json.get().len() as u64;
                }
                Meaning::Refused(why) => return Err(Fault::at_field(field, format!("{why}; leave it out."))),
                Meaning::Instructions | Meaning::Messages | Meaning::History | Meaning::Model => {}
            }
        }
        if is_chat {
            let messages = self.messages();
            offered.messages = read_messages::<Sizes>("messages", &messages)?;
            offered.hosted_in_messages = hosted_in(&messages, &offered.messages)?;
        }
        Ok(offered)
    }

    /// `None` where a part of it is kept by the provider, so that history counts as the worst case.
    pub fn transcript(&self, answer: &[AnswerPart]) -> Result<Option<Transcript>, Fault> {
        let is_whole = !self.known().any(|(_, meaning, _)| matches!(meaning, Meaning::History));
        is_whole
            .then(|| Transcript::with_answer(&self.messages(), answer).map_err(|_| bad_messages("messages")))
            .transpose()
    }

    /// One JSON array of all that the model is told.
    fn messages(&self) -> String {
        let messages = self.known().filter_map(|(_, meaning, json)| {
            let listed = json.get().strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
            match (meaning, listed) {
                (Meaning::Instructions, _) => Some(format!(r#"{{"role":"system","content":{json}}}"#)),
                (Meaning::Messages, None) => Some(format!(r#"{{"role":"user","content":{json}}}"#)),
                (Meaning::Messages, Some(items)) => Some(items.to_owned()),
                _ => None,
            }
        });
        format!("[{}]", messages.format(","))
    }

    fn check_overlays(&self) -> Result<(), Fault> {
        for overlay in OVERLAYS {
            let Some(json) = self.get(overlay) else { continue };
            let inner: Self =
                serde_json::from_str(json.get()).map_err(|_| Fault::at_field(overlay, "must be an object"))?;
            let nested = OVERLAYS.into_iter().filter(|field| inner.get(field).is_some());
            if let Some(field) = inner.known().map(|(field, ..)| field).chain(nested).next() {
                return Err(Fault::new(
                    format!("/{overlay}/{field}"),
                    "would replace what llmgov judges; leave it out.",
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

/// A tool counts as hosted unless a message declares it as the application's own.
fn hosted_in(messages: &str, sizes: &Sizes) -> Result<Vec<Name>, Fault> {
    if sizes.tools.is_empty() {
        return Ok(Vec::new());
    }
    let entries = read_messages::<Vec<Message>>("messages", messages)?.into_iter().flat_map(|it| it.tools).flatten();
    let declarations = Declaration::list("additional_tools", entries.collect())?;
    let mut own =
        declarations.iter().filter(|it| !it.is_hosted).flat_map(|it| &it.tools).map(|it| it.name.clone()).counts();
    let is_hosted = |name: &&Name| own.get_mut(*name).filter(|left| **left > 0).map(|left| *left -= 1).is_none();
    Ok(sizes.tools.iter().map(|tool| &tool.name).filter(is_hosted).cloned().collect())
}
