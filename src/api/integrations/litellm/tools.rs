//! The tools, calls and messages of a call through LiteLLM.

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

/// How the types of tool begin whose calls come back to the application. The provider runs all others itself.
const RUN_BY_THE_APP: [&str; 9] =
    ["function", "custom", "namespace", "local_shell", "apply_patch", "computer", "bash_", "text_editor_", "memory_"];

/// A part of a request that offers tools, and can be taken out.
pub struct Declaration {
    /// The request's field that it is, or is an entry of.
    pub field: &'static str,
    pub json: Box<RawValue>,
    pub tools: Vec<ToolSchema>,
    /// Whether the provider runs them, before llmgov can see a call.
    pub is_hosted: bool,
}

#[derive(Deserialize)]
struct Shape {
    r#type: Option<String>,
    #[serde(alias = "function", alias = "toolSpec")]
    name: Option<IgnoredAny>,
    #[serde(default)]
    tools: Vec<Shape>,
}

impl Shape {
    fn is_hosted(&self) -> bool {
        let is_own = |kind: &String| RUN_BY_THE_APP.iter().any(|start| kind.starts_with(start));
        !self.r#type.as_ref().map_or(self.name.is_some(), is_own) || self.tools.iter().any(Self::is_hosted)
    }
}

impl Declaration {
    pub fn list(field: &'static str, entries: Vec<Box<RawValue>>) -> Result<Vec<Self>, Fault> {
        let read = |(index, json): (_, Box<RawValue>)| {
            let tools = ToolSchema::all_in(&json).map_err(|cause| Fault::new(format!("/{field}/{index}"), cause))?;
            let is_hosted = !serde_json::from_str(json.get()).is_ok_and(|shape: Shape| !shape.is_hosted());
            Ok(Self { field, json, tools, is_hosted })
        };
        entries.into_iter().enumerate().map(read).collect()
    }

    /// Of a hosted tool that has no schema.
    pub fn hosted(field: &'static str, json: Box<RawValue>, name: Name) -> Self {
        Self { field, json, tools: vec![ToolSchema { name, bytes: 0 }], is_hosted: true }
    }
}

/// Of a request.
#[derive(Default)]
pub struct Offered {
    pub declarations: Vec<Declaration>,
    pub messages: Sizes,
    /// The hosted ones among the tools that the messages declare.
    pub hosted_in_messages: Vec<Name>,
    pub max_output_tokens: Option<Count>,
}

impl Offered {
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

/// Of a response.
pub struct Called {
    pub calls: Vec<Call>,
    pub messages: Option<Transcript>,
}

impl Called {
    pub fn read(calls: Vec<Box<RawValue>>, messages: Option<&RawValue>) -> Result<Self, Fault> {
        let read = |(index, json): (_, &RawValue)| {
            let call = ToolCall::read(json).ok_or_else(|| "must be an object that names its tool".to_owned());
            call.and_then(|it| read_call(&it.tool, it.arguments))
                .map_err(|cause| Fault::new(format!("/tool_calls/{index}"), cause))
        };
        let calls = calls.iter().map(AsRef::as_ref).enumerate().map(read).try_collect()?;
        let messages =
            messages.map(|json| read_messages::<Transcript>("structured_messages", json.get())).transpose()?;
        // Messages without a word of the user's are only the answer, and would pass for a clean history.
        Ok(Self { calls, messages: messages.filter(|it| !it.from_user.as_str().is_empty()) })
    }
}

pub fn read_call(tool: &str, arguments: Option<&str>) -> Result<Call, String> {
    match arguments.map(Arguments::parse).transpose() {
        Err(cause @ BadArguments::RepeatedKey) => Err(format!("has arguments that {cause}")),
        // Some tools take free text. A rule that looks at their arguments fails closed.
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
