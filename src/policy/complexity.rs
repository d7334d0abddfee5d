//! How involved a request is. Messages are measured while they are read, and their text is never kept.

use std::{fmt, io};

use serde::{
    Deserialize, Deserializer, Serialize,
    de::{self, SeqAccess, Visitor},
};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use super::{
    input::{Bounded, Object, list},
    values::{Count, Name},
    vocabulary::vocabulary,
};

vocabulary! {
    Shape { SingleTurn, MultiTurn, ToolAssisted }
}

/// Observed only: nothing routes on it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Complexity {
    /// From 0 to 100.
    pub score: Count,
    pub shape: Shape,
    pub tool_count: Count,
    pub payload_bytes: Count,
    /// Null where the model's context length is unknown.
    pub token_estimate: Option<Count>,
    /// Null where the model's context length is unknown. 0 is a measurement, and it can pass 100.
    pub context_percent: Option<Count>,
}

impl Complexity {
    /// `None` with no messages. `window` is the serving model's context length.
    pub fn measure<'a>(
        transcript: &Transcript,
        schemas: impl Iterator<Item = &'a ToolSchema>,
        window: Option<i64>,
    ) -> Option<Self> {
        if transcript.messages == 0 {
            return None;
        }
        let (tools, schema_bytes) = schemas.fold((0, 0), |(count, bytes), schema| (count + 1, bytes + schema.bytes));
        let dense_bytes = transcript.result_bytes + transcript.argument_bytes + schema_bytes;
        // 3.5 bytes of prose and 2.5 of dense text make a token.
        let tokens = (transcript.prose_bytes * 2).div_ceil(7)
            + (dense_bytes * 2).div_ceil(5)
            + 8 * transcript.messages
            + 12 * transcript.tool_calls;
        let percent = window.map(|window| rounded(100 * tokens, window.unsigned_abs()));
        let score =
            5 * transcript.turns.min(8) + 6 * u64::min(tools, 5) + rounded(3 * percent.unwrap_or(0).min(100), 10);
        Some(Self {
            score: Count::saturating(score),
            shape: match transcript.turns {
                _ if tools + transcript.tool_calls + transcript.tool_results > 0 => Shape::ToolAssisted,
                0 | 1 => Shape::SingleTurn,
                _ => Shape::MultiTurn,
            },
            tool_count: Count::saturating(tools),
            payload_bytes: Count::saturating(transcript.prose_bytes + transcript.result_bytes),
            token_estimate: window.map(|_| Count::saturating(tokens)),
            context_percent: percent.map(Count::saturating),
        })
    }
}

/// Halves round up.
fn rounded(numerator: u64, denominator: u64) -> u64 {
    (2 * numerator + denominator) / (2 * denominator)
}

/// The sizes of a list of messages.
#[derive(Debug, Clone, Default)]
pub struct Transcript {
    messages: u64,
    turns: u64,
    tool_calls: u64,
    tool_results: u64,
    prose_bytes: u64,
    result_bytes: u64,
    argument_bytes: u64,
}

impl<'de> Deserialize<'de> for Transcript {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let messages = Option::<Bounded<Object<ChatMessage>, 100_000>>::deserialize(deserializer)?;
        let mut sizes = Self::default();
        for Object(message) in messages.into_iter().flat_map(|messages| messages.0) {
            sizes.messages += 1;
            sizes.turns += u64::from(!matches!(&*message.role, "system" | "developer"));
            if matches!(&*message.role, "tool" | "function") {
                sizes.tool_results += 1;
                sizes.result_bytes += message.content.0;
            } else {
                sizes.prose_bytes += message.content.0;
            }
            for call in
                message.tool_calls.into_iter().map(|call| call.0.function).chain(message.function_call.map(Some))
            {
                sizes.tool_calls += 1;
                sizes.argument_bytes += call.map_or(0, |call| call.arguments.0);
            }
        }
        Ok(sizes)
    }
}

/// A message in the OpenAI chat shape. Other fields are allowed and ignored.
#[derive(Deserialize, ToSchema)]
pub struct ChatMessage {
    role: Name,
    /// A string, an array of parts whose `text` counts, or null.
    #[serde(default)]
    #[schema(value_type = Option<ChatContent>)]
    content: TextBytes,
    #[serde(default, deserialize_with = "list")]
    #[schema(value_type = Vec<Object>)]
    tool_calls: Vec<Object<ToolCall>>,
    #[schema(value_type = Option<Object>)]
    function_call: Option<FunctionCall>,
}

/// Only describes `content` in the specification.
#[derive(Serialize, ToSchema)]
#[serde(untagged)]
pub enum ChatContent {
    Text(String),
    #[schema(value_type = Vec<Object>)]
    Parts(Vec<serde_json::Value>),
}

#[derive(Deserialize)]
struct ToolCall {
    function: Option<FunctionCall>,
}

#[derive(Deserialize)]
struct FunctionCall {
    #[serde(default)]
    arguments: ArgumentBytes,
}

#[derive(Default)]
struct TextBytes(u64);

impl<'de> Deserialize<'de> for TextBytes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Part {
            #[serde(default)]
            text: TextBytes,
        }
        struct Text;
        impl<'de> Visitor<'de> for Text {
            type Value = u64;
            fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str("a string, an array of parts or null")
            }
            fn visit_str<E>(self, text: &str) -> Result<u64, E> {
                Ok(text.len() as u64)
            }
            fn visit_unit<E>(self) -> Result<u64, E> {
                Ok(0)
            }
            fn visit_seq<A: SeqAccess<'de>>(self, mut parts: A) -> Result<u64, A::Error> {
                std::iter::from_fn(|| parts.next_element::<Object<Part>>().transpose())
                    .map(|part| Ok(part?.0.text.0))
                    .sum()
            }
        }
        deserializer.deserialize_any(Text).map(Self)
    }
}

/// Arguments come as JSON in a string, or as the JSON itself.
#[derive(Default)]
struct ArgumentBytes(u64);

impl<'de> Deserialize<'de> for ArgumentBytes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes = match Option::<&RawValue>::deserialize(deserializer)?.map(RawValue::get) {
            None => Some(0),
            Some(json) if json.starts_with('"') => serde_json::from_str(json).ok().map(|TextBytes(bytes)| bytes),
            Some(json) => compact_bytes(json),
        };
        bytes.map(Self).ok_or_else(|| de::Error::custom(UNMEASURABLE))
    }
}

const UNMEASURABLE: &str = "must be JSON with whole characters and finite numbers, nested at most 128 deep";

/// A tool's declaration, reduced to its name and size.
#[derive(Debug, Clone)]
pub struct ToolSchema {
    pub name: Name,
    bytes: u64,
}

/// Where a declaration or a call has the tool's name. A provider's built-in tool has only its type.
#[derive(Deserialize)]
struct Declaration {
    function: Option<Named>,
    custom: Option<Named>,
    name: Option<Name>,
    #[serde(rename = "type")]
    kind: Option<Name>,
}

#[derive(Deserialize)]
struct Named {
    name: Option<Name>,
}

impl ToolSchema {
    pub fn name_in(json: &str) -> Result<Name, &'static str> {
        let name = serde_json::from_str(json).ok().and_then(|Object::<Declaration>(declared)| {
            declared.function.or(declared.custom).and_then(|inner| inner.name).or(declared.name).or(declared.kind)
        });
        name.ok_or("must be an object that names its tool in `function.name`, `name` or `type`")
    }
}

impl<'de> Deserialize<'de> for ToolSchema {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = <&RawValue>::deserialize(deserializer)?.get();
        let bytes = compact_bytes(json).ok_or_else(|| de::Error::custom(UNMEASURABLE))?;
        Ok(Self { name: Self::name_in(json).map_err(de::Error::custom)?, bytes })
    }
}

fn compact_bytes(json: &str) -> Option<u64> {
    struct Counter(u64);
    impl io::Write for Counter {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0 += bytes.len() as u64;
            Ok(bytes.len())
        }
        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let mut counter = Counter(0);
    let mut source = serde_json::Deserializer::from_str(json);
    serde_transcode::transcode(&mut source, &mut serde_json::Serializer::new(&mut counter)).ok()?;
    Some(counter.0)
}
