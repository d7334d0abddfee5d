//! Finds the tool calls in a model's answer, whole or streamed, in the shapes of OpenAI Chat and Responses, and
//! Anthropic's. Calls that the provider has run itself were judged when they were offered, so they only join the history.

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use itertools::Itertools;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::shown::{Call, read_call};
use crate::{
    base::input::{Fault, MOST_ENTRIES, or_default},
    policy::transcript::AnswerPart,
};

/// A whole answer, or an event of a stream.
#[derive(Deserialize)]
struct Event {
    r#type: Option<String>,
    #[serde(default, deserialize_with = "or_default")]
    choices: Vec<Choice>,
    #[serde(default, deserialize_with = "or_default")]
    output: Vec<Box<RawValue>>,
    #[serde(default, deserialize_with = "or_default")]
    content: Vec<Box<RawValue>>,
    #[serde(alias = "message")]
    response: Option<Box<RawValue>>,
    #[serde(alias = "content_block")]
    item: Option<Box<RawValue>>,
    index: Option<i64>,
    delta: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
struct Choice {
    index: Option<i64>,
    message: Option<Said>,
    delta: Option<Said>,
}

#[derive(Deserialize)]
struct Said {
    tool_calls: Option<Vec<ChatCall>>,
    function_call: Option<Function>,
}

#[derive(Deserialize)]
struct ChatCall {
    index: Option<i64>,
    id: Option<String>,
    function: Option<Function>,
    custom: Option<Function>,
}

#[derive(Default, Deserialize)]
struct Function {
    name: Option<String>,
    #[serde(alias = "input", alias = "partial_json")]
    arguments: Option<String>,
}

/// An item of Responses, or a block of Anthropic's.
#[derive(Deserialize)]
struct Item {
    r#type: Option<String>,
    id: Option<String>,
    call_id: Option<String>,
    name: Option<String>,
    server_label: Option<String>,
    arguments: Option<Box<RawValue>>,
    input: Option<Box<RawValue>>,
    action: Option<Box<RawValue>>,
    operation: Option<Box<RawValue>>,
}

#[derive(Default)]
struct Found {
    id: Option<String>,
    tool: String,
    /// As JSON, where they came in one piece.
    whole: Option<String>,
    /// What a stream has spelled out.
    spelled: String,
}

#[derive(Default)]
struct Finder {
    found: Vec<Found>,
    /// Which call a stream's pieces add to, by choice and index.
    open: HashMap<(Option<i64>, Option<i64>), usize>,
    /// Responses shows a call when it begins, when it is done, and again at the end.
    begun: Vec<String>,
    done: HashSet<(String, String, Option<String>)>,
    /// A later copy of an item replaces the earlier one. An item without an id is known by its position.
    parts: IndexMap<Result<String, usize>, AnswerPart>,
}

/// Gives the calls, and the parts in which a hosted tool's result could show. Each of `pieces` is an object, or text of
/// server-sent events.
pub fn read_answer(pieces: &[Box<RawValue>]) -> Result<(Vec<Call>, Vec<AnswerPart>), Fault> {
    let fault = |cause: String| Fault::at_field("answer", cause);
    let mut finder = Finder::default();
    for piece in pieces {
        finder.piece(piece.get()).map_err(|_| fault("is in a shape whose tool calls cannot be read".into()))?;
    }
    let Finder { mut found, begun, done, parts, .. } = finder;
    let finished: HashSet<_> = done.iter().map(|(_, tool, _)| tool).collect();
    found.extend(
        begun.into_iter().filter(|tool| !finished.contains(tool)).map(|tool| Found { tool, ..Found::default() }),
    );
    if found.len() > MOST_ENTRIES {
        return Err(fault(format!("must have at most {MOST_ENTRIES} tool calls")));
    }
    let read =
        |it: &Found| read_call(&it.tool, if it.spelled.is_empty() { it.whole.as_deref() } else { Some(&it.spelled) });
    let calls = found.iter().map(|it| read(it).map_err(|cause| fault(format!("has a call that {cause}"))));
    Ok((calls.try_collect()?, parts.into_values().collect()))
}

impl Finder {
    fn piece(&mut self, json: &str) -> serde_json::Result<()> {
        if !json.starts_with('"') {
            return self.event(json);
        }
        let text: String = serde_json::from_str(json)?;
        let data = text.split(['\r', '\n']).filter_map(|line| line.strip_prefix("data:")).map(str::trim);
        data.filter(|data| !matches!(*data, "" | "[DONE]")).try_for_each(|data| self.event(data))
    }

    fn event(&mut self, json: &str) -> serde_json::Result<()> {
        let mut event: Event = serde_json::from_str(json)?;
        if let Some(inner) = event.response.filter(|inner| inner.get().starts_with('{')) {
            let Event { output, content, .. } = serde_json::from_str(inner.get())?;
            event.output.extend(output.into_iter().chain(content));
        }
        for Choice { index, message, delta } in event.choices {
            let said = [(message, true), (delta, false)];
            said.into_iter().filter_map(|(said, is_whole)| Some((said?, is_whole))).for_each(|it| self.said(index, it));
        }
        for item in event.output.into_iter().chain(event.content) {
            self.item(item)?.into_iter().for_each(|call| self.whole(call));
        }
        let call = event.item.map(|item| self.item(item)).transpose()?.flatten();
        self.parts.insert(Err(self.parts.len()), AnswerPart::Event(RawValue::from_string(json.to_owned())?));
        match (event.r#type.as_deref(), call, event.delta) {
            (Some("response.output_item.added"), Some(call), _) => self.begun.push(call.tool),
            (Some("content_block_start"), Some(call), _) => {
                self.open.insert((None, event.index), self.found.len());
                self.found.push(call);
            }
            (_, Some(call), _) => self.whole(call),
            (Some("content_block_delta"), _, Some(delta)) if let Some(&at) = self.open.get(&(None, event.index)) => {
                self.found[at].spelled.extend(serde_json::from_str::<Function>(delta.get())?.arguments);
            }
            _ => {}
        }
        Ok(())
    }

    fn item(&mut self, json: Box<RawValue>) -> serde_json::Result<Option<Found>> {
        let mut item: Item = serde_json::from_str(json.get())?;
        let id = item.id.take().zip(item.r#type.as_ref()).map(|(id, kind)| format!("{kind} {id}"));
        self.parts.insert(id.ok_or(self.parts.len()), AnswerPart::Item(json));
        Ok(item.call())
    }

    fn whole(&mut self, call: Found) {
        if call.id.clone().is_none_or(|id| self.done.insert((id, call.tool.clone(), call.whole.clone()))) {
            self.found.push(call);
        }
    }

    fn said(&mut self, choice: Option<i64>, (said, is_whole): (Said, bool)) {
        let calls = said.tool_calls.into_iter().flatten().map(|it| (it.index, it.id, it.function.or(it.custom)));
        for (index, id, function) in calls.chain(said.function_call.map(|it| (None, None, Some(it)))) {
            let (id, Function { name, arguments }) = (id.filter(|id| !id.is_empty()), function.unwrap_or_default());
            // Some providers give all calls one index, and only the id tells them apart.
            let goes_on = |at: &usize| !is_whole && (id.is_none() || name.is_none() || self.found[*at].id == id);
            let at = self.open.get(&(choice, index)).copied().filter(goes_on).unwrap_or(self.found.len());
            if at == self.found.len() {
                self.open.insert((choice, index), at);
                self.found.push(Found { id, whole: Some("{}".into()), ..Found::default() });
            }
            let call = &mut self.found[at];
            let name = name.filter(|name| *name != call.tool);
            call.tool.extend(name);
            call.spelled.extend(arguments);
        }
    }
}

impl Item {
    /// If it asks the application to run a tool, or to let the provider run one.
    fn call(self) -> Option<Found> {
        let kind = self.r#type?;
        let tool = match kind.as_str() {
            "tool_use" | "function_call" | "custom_tool_call" => self.name.unwrap_or_default(),
            "mcp_approval_request" => format!("mcp_{}", self.server_label.unwrap_or_default()),
            _ => kind.strip_suffix("_call").filter(|_| self.call_id.is_some())?.to_owned(),
        };
        let whole = self.arguments.or(self.input).or(self.action).or(self.operation).map(|json| json.get().to_owned());
        Some(Found { id: self.call_id, tool, whole, spelled: String::new() })
    }
}
