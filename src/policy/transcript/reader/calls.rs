//! Reads the id, the tool and the arguments of a call or a result.

use std::borrow::Cow;

use serde_json::value::RawValue;

use super::{fields::Fields, keys::Key, pieces::CallRef};
use crate::policy::transcript::json::Json;

/// These types say that an item is a call, but not of which tool.
const GENERIC_CALLS: [&str; 6] =
    ["function_call", "custom_tool_call", "tool_call", "invalid_tool_call", "server_tool_call", "mcp_call"];

pub fn call_ref<'a>(item: &Fields<'a>) -> CallRef<'a> {
    if item.is_ambiguous {
        return CallRef { id: None, tool: None };
    }
    let built_in = || {
        let kind = item.string(Key::Type).filter(|kind| !GENERIC_CALLS.contains(&&**kind))?;
        Some(kind.strip_suffix("_call")?.to_owned().into())
    };
    let tool = item.mcp_server().or_else(|| item.string(Key::Name)).or_else(built_in);
    let id = item.string(Key::CallId).or_else(|| item.string(Key::Id));
    CallRef { id: id.filter(|id| !id.is_empty()), tool }
}

pub fn call_and_arguments<'a>(call: &Fields<'a>) -> (CallRef<'a>, Option<Json<'a>>) {
    let outer = call_ref(call);
    match call.inner(Key::Function) {
        Some(inner) if !call.is_ambiguous => {
            (CallRef { tool: call_ref(&inner).tool.or(outer.tool), ..outer }, inner.get(Key::Arguments))
        }
        _ => (outer, call.get(Key::Arguments)),
    }
}

/// One call that a model asks for.
pub struct ToolCall<'a> {
    pub tool: Cow<'a, str>,
    /// The JSON text of the arguments, which is an object or a string.
    pub arguments: Option<&'a str>,
}

impl<'a> ToolCall<'a> {
    /// Returns `None` if the call names no tool. A call of a vendor's built-in tool is named by its type.
    pub fn read(call: &'a RawValue) -> Option<Self> {
        let call = Fields::of(call.into());
        let (reference, arguments) = call_and_arguments(&call);
        let tool = reference.tool.or_else(|| call.string(Key::Type).filter(|_| !call.is_ambiguous))?;
        Some(Self { tool, arguments: arguments.map(Json::source) })
    }
}
