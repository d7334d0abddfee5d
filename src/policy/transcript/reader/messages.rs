//! Reads each entry of `messages`, and finds out who speaks in it.

use serde::Deserializer;
use serde_json::value::RawValue;

use super::{
    citations,
    fields::{Fields, Message, MessageContent},
    keys::Key,
    parts::Reader,
    pieces::{Piece, Role},
};
use crate::policy::transcript::json::{Json, each_item};

const MAX_MESSAGES: usize = 100_000;

pub fn read<'de, D: Deserializer<'de>>(deserializer: D, take: impl FnMut(Piece<'de, '_>)) -> Result<(), D::Error> {
    let mut reader = Reader(take);
    each_item(deserializer, MAX_MESSAGES, |message: Message| {
        (reader.0)(Piece::Entry);
        reader.entry(&message.0);
    })
}

/// A part of the answer in which a model asks for a tool call.
pub enum AnswerPart {
    /// An item of OpenAI Responses, or a block of Anthropic's.
    Item(Box<RawValue>),
    /// A whole answer or an event of its stream, of which only the citations are read.
    Event(Box<RawValue>),
}

pub fn read_answer<'a>(parts: &'a [AnswerPart], take: impl FnMut(Piece<'a, '_>)) {
    let mut reader = Reader(take);
    for part in parts {
        match part {
            AnswerPart::Event(event) => citations::find(&Fields::of((&**event).into()), &mut reader.0),
            AnswerPart::Item(item) => match Fields::of((&**item).into()) {
                message if message.string(Key::Type).is_some_and(|kind| kind == "message") => {
                    reader.message(Role::Model, &message);
                }
                _ => reader.content(Role::Model, &MessageContent::of((&**item).into())),
            },
        }
    }
}

fn role_named(name: &str) -> Role {
    match name {
        "system" | "developer" => Role::Operator,
        "user" | "human" => Role::User,
        "assistant" | "model" | "ai" => Role::Model,
        "tool" | "function" => Role::Tool,
        _ => Role::Unknown,
    }
}

/// LangChain names the role by a message's type, such as `human`, or by its class, such as `HumanMessage`.
fn langchain_role(kind: &str) -> Option<Role> {
    match kind.strip_suffix("Chunk").unwrap_or(kind) {
        "system" | "SystemMessage" => Some(Role::Operator),
        "human" | "HumanMessage" => Some(Role::User),
        "ai" | "AIMessage" => Some(Role::Model),
        "tool" | "function" | "ToolMessage" | "FunctionMessage" => Some(Role::Tool),
        _ => None,
    }
}

/// LangChain's serializers wrap the fields of a message in `data`, or in `kwargs` beside the path of its class.
fn unwrap_langchain<'a>(entry: &Fields<'a>, kind: &str) -> Option<(Role, Fields<'a>)> {
    let role = match kind {
        "constructor" => langchain_role(&entry.get(Key::Id)?.tokens().filter_map(Json::string).last()?)?,
        _ => langchain_role(kind)?,
    };
    let is_only_wrapper = !entry.has(Key::Role) && !entry.has(Key::Content) && !entry.is_ambiguous;
    let inner = entry.inner(Key::Data).filter(|inner| is_only_wrapper && inner.count > 0)?;
    Some((if inner.is_ambiguous { Role::Unknown } else { role }, inner))
}

impl<'a, F: FnMut(Piece<'a, '_>)> Reader<F> {
    fn entry(&mut self, entry: &Fields<'a>) {
        let kind = entry.string(Key::Type).filter(|kind| kind != "message" && kind != "chat");
        if let Some((role, message)) = kind.as_ref().and_then(|kind| unwrap_langchain(entry, kind)) {
            return self.message(role, &message);
        }
        let named = entry.string(Key::Role).map(|name| role_named(&name));
        let has_content = entry.has(Key::Content) || entry.has(Key::Parts) || entry.parsed_content.is_some();
        let role = match kind {
            _ if entry.is_ambiguous => Role::Unknown,
            Some(kind) if let Some(role) = langchain_role(&kind).filter(|role| named.is_none_or(|it| it == *role)) => {
                role
            }
            // This is an item of OpenAI Responses.
            Some(_) if (named.is_none() || !has_content || entry.has(Key::CallId)) && !entry.has(Key::ToolCalls) => {
                return self.part(Role::Unknown, entry);
            }
            Some(_) => named.filter(|role| matches!(role, Role::Model | Role::Tool)).unwrap_or(Role::Unknown),
            None if entry.has(Key::Parts) && !entry.has(Key::Role) => Role::User,
            None => named.unwrap_or(Role::Unknown),
        };
        self.message(role, entry);
    }

    fn message(&mut self, role: Role, message: &Fields<'a>) {
        let role = if message.has(Key::CallId) && !message.is_ambiguous { Role::Tool } else { role };
        (self.0)(Piece::Message(role));
        citations::find(message, &mut self.0);
        match (message.get(Key::Parts).or(message.get(Key::Content)), &message.parsed_content) {
            _ if role == Role::Tool && !has_result_parts(message) => self.result(message),
            // Vercel's UI messages repeat their text in `content`, so the parts come first.
            (Some(content), _) => self.content(role, &MessageContent::of(content)),
            (None, Some(content)) => self.content(role, content),
            (None, None) if role == Role::Unknown => self.unknown(None),
            (None, None) => {}
        }
        for calls in [Key::ToolCalls, Key::FunctionCall].into_iter().filter_map(|key| message.get(key)) {
            if calls.each(|call| self.call(&call)).is_err() {
                self.unknown(None);
            }
        }
        if let Some(invocations) = message.get(Key::ToolInvocations).filter(|_| !message.has(Key::Parts)) {
            self.each(invocations, |reader, invocation| reader.invocation(&Fields::of(invocation), None));
        }
        if let Some(tools) = message.get(Key::Tools) {
            (self.0)(Piece::Declarations(tools));
        }
    }
}

/// In Gemini's and Vercel's formats, a tool's message contains several results, each of which names its own call.
fn has_result_parts(message: &Fields) -> bool {
    let names_call = message.has(Key::CallId) || message.has(Key::Name);
    message.has(Key::Parts) || (!names_call && message.get(Key::Content).is_some_and(Json::is_array))
}
