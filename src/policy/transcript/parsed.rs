//! Extracts what rules need from a transcript: the user's words, and each tool's results with its arguments.

use std::{borrow::Cow, sync::Arc};

use derive_more::Deref;
use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Deserializer};

use super::{
    json::Json,
    reader::{self, AnswerPart, CallRef, HostedTool, Piece, Role, Unread},
    searchable::Searchable,
    wrappers::{Wrapper, relayed_tools, wrapper_of},
};
use crate::base::{values::Name, vocabulary::DataClass};

/// The parsed messages of a question. It lives as long as the question, and is never stored. Copies share the text.
#[derive(Debug, Clone, Deref)]
#[deref(forward)]
pub struct Transcript(Arc<ParsedTranscript>);

#[derive(Debug, Default)]
pub struct ParsedTranscript {
    /// This is the text of system, developer and user messages.
    pub from_user: Searchable,
    pub results: Vec<ToolResult>,
    /// The kinds of text that were not understood, each with the index of the first message that has it.
    pub unread: Vec<(Unread, usize)>,
    /// Whether another agent's turn was relayed. That agent may repeat what it has read in results that are not shown.
    pub has_other_agent: bool,
    /// The approximate size of the messages.
    pub bytes: usize,
    arguments: Vec<Searchable>,
}

#[derive(Debug)]
pub struct ToolResult {
    pub tool: Name,
    pub output: Searchable,
    /// This is false if an earlier result belongs to the same call.
    pub is_new_call: bool,
    /// This is the class of a well-known hosted tool, for a catalogue that does not have it.
    pub usual_class: Option<DataClass>,
    call: Option<usize>,
}

impl ToolResult {
    fn without_call(tool: Name) -> Self {
        Self { tool, output: Searchable::default(), is_new_call: true, usual_class: None, call: None }
    }
}

impl ParsedTranscript {
    /// Returns the arguments of the result's call, or `None` if the transcript lacks that call.
    pub fn arguments_of(&self, result: &ToolResult) -> Option<&Searchable> {
        self.arguments.get(result.call?)
    }

    /// Returns whether text that was not understood may stand for tool calls, so that they cannot be counted.
    pub fn may_hide_calls(&self) -> bool {
        self.unread.iter().any(|(kind, _)| *kind != Unread::Document)
    }

    /// Says what was not understood and what follows from that, without quoting any of it.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.unread.iter().map(|(kind, index)| {
            let what = match kind {
                Unread::UnknownPart => "a part in a shape that llmgov does not know",
                Unread::UnmatchedResult => "a result that cannot be matched to its tool",
                Unread::Summary => "a summary of earlier messages",
                Unread::Document => "a document",
            };
            let calls = if *kind == Unread::Document { "" } else { " Without a `run`, `calls` is unknown." };
            format!("`/messages/{index}` has {what}, which counts as an untrusted result of the highest class.{calls}")
        })
    }
}

impl Transcript {
    /// Reads `messages`, and then the results of the tools that the provider ran while the model wrote `answer`.
    pub fn with_answer(messages: &str, answer: &[AnswerPart]) -> serde_json::Result<Self> {
        let mut builder = Builder::default();
        reader::read(&mut serde_json::Deserializer::from_str(messages), |piece| builder.take(piece))?;
        builder.take(Piece::Entry);
        // A stream spells out a call's arguments elsewhere, so an output could be an echo and must not be trusted.
        reader::read_answer(answer, |piece| match piece {
            Piece::Output(_) | Piece::Text(..) => {}
            piece => builder.take(piece),
        });
        Ok(Self(Arc::new(builder.transcript)))
    }
}

impl<'de> Deserialize<'de> for Transcript {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut builder = Builder::default();
        reader::read(deserializer, |piece| builder.take(piece))?;
        Ok(Self(Arc::new(builder.transcript)))
    }
}

#[derive(PartialEq, Eq, Hash)]
enum CallKey<'a> {
    Id(Cow<'a, str>),
    Tool(Cow<'a, str>),
}

/// The calls that await a result under one key. They cannot be told apart, so they share their arguments.
#[derive(Default)]
struct PendingCalls {
    /// This is `None` if they are of different tools.
    tool: Option<Name>,
    arguments: usize,
    waiting: usize,
    has_partial_result: bool,
}

#[derive(Default)]
struct Builder<'a> {
    transcript: ParsedTranscript,
    calls: HashMap<CallKey<'a>, PendingCalls>,
    entries: usize,
    /// Whether output belongs to the last of the results. It does not after a result that could not be matched.
    is_in_result: bool,
    /// Once a message has shown that a framework wrote it, the rest of its text is not the user's either.
    message_wrapper: Option<Wrapper>,
    /// The tools that have had a result since the user last spoke. A citation of one of them is not a further call.
    tools_of_turn: HashSet<Name>,
}

fn split(reference: CallRef<'_>) -> (Option<Name>, Option<CallKey<'_>>) {
    let name = reference.tool.as_ref().and_then(|tool| tool.parse().ok());
    (name, reference.id.map(CallKey::Id).or(reference.tool.map(CallKey::Tool)))
}

impl<'a> Builder<'a> {
    fn take(&mut self, piece: Piece<'a, '_>) {
        match piece {
            Piece::Entry => (self.entries, self.message_wrapper) = (self.entries + 1, None),
            Piece::Text(role, text) => self.text(role, text),
            Piece::Call(reference, arguments) => self.call(reference, arguments),
            Piece::Result(reference) => self.result(reference, false),
            Piece::PartialResult(reference) => self.result(reference, true),
            Piece::HostedResult(tool) => self.hosted_result(tool),
            Piece::Output(output) => {
                if let Some(result) = self.transcript.results.last_mut().filter(|_| self.is_in_result) {
                    self.transcript.bytes += output.source().len();
                    result.output.add_json(output);
                }
            }
            Piece::Unread(kind, _) => {
                self.message_wrapper = self.message_wrapper.or((kind == Unread::Summary).then_some(Wrapper::Summary));
                self.unread(kind);
            }
            Piece::Message(_) | Piece::Declarations(_) => {}
        }
    }

    fn unread(&mut self, kind: Unread) {
        if self.transcript.unread.iter().all(|(known, _)| *known != kind) {
            self.transcript.unread.push((kind, self.entries.saturating_sub(1)));
        }
    }

    fn text(&mut self, role: Role, text: &str) {
        match self.message_wrapper.or_else(|| wrapper_of(text)) {
            Some(Wrapper::Summary) => self.unread(Unread::Summary),
            _ if role == Role::Model => {}
            Some(Wrapper::ToolOutput) => self.unread(Unread::UnmatchedResult),
            Some(Wrapper::CodeOutput) => self.hosted_result(HostedTool::CodeExecution),
            Some(Wrapper::RetryPrompt) => {}
            Some(Wrapper::OtherAgent) => {
                (self.transcript.has_other_agent, self.message_wrapper) = (true, Some(Wrapper::OtherAgent));
                relayed_tools(text).for_each(|tool| self.add_result(tool.parse().ok().map(ToolResult::without_call)));
            }
            None => {
                self.transcript.bytes += text.len();
                self.transcript.from_user.add_text(text);
                if !self.tools_of_turn.is_empty() {
                    self.tools_of_turn = HashSet::default();
                }
            }
        }
    }

    fn call(&mut self, reference: CallRef<'a>, arguments: Option<Json>) {
        let (tool, Some(key)) = split(reference) else { return };
        let calls = self.calls.entry(key).or_default();
        if calls.waiting == 0 {
            (calls.tool, calls.arguments) = (tool, self.transcript.arguments.len());
            self.transcript.arguments.push(Searchable::default());
        } else if calls.tool != tool {
            calls.tool = None;
        }
        calls.waiting += 1;
        if let Some(arguments) = arguments {
            self.transcript.bytes += arguments.source().len();
            self.transcript.arguments[calls.arguments].add_json(arguments);
        }
    }

    fn result(&mut self, reference: CallRef<'a>, is_partial: bool) {
        let (named, key) = split(reference);
        // A second result for a call that already has its final one counts as a result without a call.
        let result = match key.and_then(|key| self.calls.get_mut(&key)).filter(|calls| calls.waiting > 0) {
            None => named.map(ToolResult::without_call),
            Some(calls) => {
                calls.waiting -= usize::from(!is_partial);
                let is_new_call = !std::mem::replace(&mut calls.has_partial_result, is_partial);
                let tool = calls.tool.clone().filter(|tool| named.is_none_or(|named| named == *tool));
                tool.map(|tool| ToolResult {
                    is_new_call,
                    call: Some(calls.arguments),
                    ..ToolResult::without_call(tool)
                })
            }
        };
        self.add_result(result);
    }

    fn hosted_result(&mut self, hosted: HostedTool) {
        let tool = Name::constant(hosted.into());
        let usual_class =
            matches!(hosted, HostedTool::WebSearch | HostedTool::CodeExecution).then_some(DataClass::PublicContent);
        if hosted == HostedTool::CodeExecution || !self.tools_of_turn.contains(&tool) {
            self.add_result(Some(ToolResult { usual_class, ..ToolResult::without_call(tool) }));
        }
    }

    /// Adds a result. `None` stands for a result whose tool is not known.
    fn add_result(&mut self, result: Option<ToolResult>) {
        self.is_in_result = result.is_some();
        let Some(result) = result else { return self.unread(Unread::UnmatchedResult) };
        self.transcript.bytes += size_of::<ToolResult>();
        self.tools_of_turn.insert(result.tool.clone());
        self.transcript.results.push(result);
    }
}
