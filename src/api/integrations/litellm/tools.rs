//! The tools that a LiteLLM request offers and the tool calls that its answer makes, in the form that the hook and the
//! guardrail share.

use itertools::Itertools;
use serde::{
    Deserialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::value::RawValue;

use crate::{
    base::{
        input::Fault,
        values::{Count, Name},
    },
    policy::transcript::{Arguments, BadArguments, Sizes, ToolCall, ToolSchema, Transcript},
};

/// The prefixes of the tool types that the application runs. All other tools are hosted: the provider runs them.
const CLIENT_TOOL_PREFIXES: [&str; 9] =
    ["function", "custom", "namespace", "local_shell", "apply_patch", "computer", "bash_", "text_editor_", "memory_"];

/// A part of a request that offers tools, and that can be removed from it.
pub struct Declaration {
    /// The name of the request field that holds this declaration, as its value or as an item of an array.
    pub field: &'static str,
    pub json: Box<RawValue>,
    pub tools: Vec<ToolSchema>,
    /// Whether the provider runs the tools itself, before llmgov can see a call.
    pub is_hosted: bool,
}

#[derive(Deserialize)]
struct ToolShape {
    r#type: Option<String>,
    #[serde(alias = "function", alias = "toolSpec")]
    name: Option<IgnoredAny>,
    #[serde(default)]
    tools: Vec<ToolShape>,
}

impl ToolShape {
    fn is_hosted(&self) -> bool {
        let is_client_tool = |kind: &String| CLIENT_TOOL_PREFIXES.iter().any(|start| kind.starts_with(start));
        !self.r#type.as_ref().map_or(self.name.is_some(), is_client_tool) || self.tools.iter().any(Self::is_hosted)
    }
}

impl Declaration {
    pub fn list(field: &'static str, entries: Vec<Box<RawValue>>) -> Result<Vec<Self>, Fault> {
        let read = |(index, json): (_, Box<RawValue>)| {
            let tools = ToolSchema::all_in(&json).map_err(|cause| Fault::new(format!("/{field}/{index}"), cause))?;
            let is_hosted = serde_json::from_str(json.get()).ok().is_none_or(|shape: ToolShape| shape.is_hosted());
            Ok(Self { field, json, tools, is_hosted })
        };
        entries.into_iter().enumerate().map(read).collect()
    }

    /// Creates the declaration of a hosted tool that has no schema.
    pub fn hosted(field: &'static str, json: Box<RawValue>, name: Name) -> Self {
        Self { field, json, tools: vec![ToolSchema { name, bytes: 0 }], is_hosted: true }
    }
}

/// The parts of a request that its decision depends on.
#[derive(Default)]
pub struct ParsedRequest {
    pub declarations: Vec<Declaration>,
    /// The counts and sizes of the messages, and the tools that they declare.
    pub messages: Sizes,
    /// The hosted tools among those that the messages declare.
    pub hosted_in_messages: Vec<Name>,
    pub max_output_tokens: Option<Count>,
}

impl ParsedRequest {
    pub fn read(tools: Vec<Box<RawValue>>, messages: Option<&RawValue>) -> Result<Self, Fault> {
        let messages = messages.map(|json| read_messages("structured_messages", json.get())).transpose()?;
        Ok(Self {
            declarations: Declaration::list("tools", tools)?,
            messages: messages.unwrap_or_default(),
            ..Self::default()
        })
    }
}

pub type Call = (Name, Option<Arguments>);

/// The tool calls of an answer, and the transcript that led to them if it is known.
pub struct ParsedAnswer {
    pub calls: Vec<Call>,
    pub messages: Option<Transcript>,
}

impl ParsedAnswer {
    pub fn read(calls: Vec<Box<RawValue>>, messages: Option<&RawValue>) -> Result<Self, Fault> {
        let read = |(index, json): (_, &RawValue)| {
            let call = ToolCall::read(json).ok_or_else(|| "must be an object that names its tool".to_owned());
            call.and_then(|it| read_call(&it.tool, it.arguments))
                .map_err(|cause| Fault::new(format!("/tool_calls/{index}"), cause))
        };
        let calls = calls.iter().map(AsRef::as_ref).enumerate().map(read).try_collect()?;
        let messages =
            messages.map(|json| read_messages::<Transcript>("structured_messages", json.get())).transpose()?;
        // Messages without text from the user hold only the model's answer, not the conversation. They are dropped, or
        // the rules would conclude that the conversation has no untrusted content.
        Ok(Self { calls, messages: messages.filter(|it| !it.from_user.as_str().is_empty()) })
    }
}

pub fn read_call(tool: &str, arguments: Option<&str>) -> Result<Call, String> {
    match arguments.map(Arguments::parse).transpose() {
        Err(cause @ BadArguments::RepeatedKey) => Err(format!("has arguments that {cause}")),
        // Some tools take free text instead of JSON. A rule that reads their arguments fails closed.
        arguments => {
            Ok((tool.parse().map_err(|cause| format!("has a name that {cause}"))?, arguments.unwrap_or_default()))
        }
    }
}

pub fn read_messages<T: DeserializeOwned>(field: &str, json: &str) -> Result<T, Fault> {
    serde_json::from_str(json).map_err(|_| bad_messages(field))
}

pub fn bad_messages(field: &str) -> Fault {
    Fault::at_field(field, "must be an array of at most 100000 objects")
}
