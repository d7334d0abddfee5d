//! Estimates how large and complex a model request is.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::transcript::{Sizes, ToolSchema};
use crate::base::{values::Count, vocabulary::vocabulary};

vocabulary! {
    /// The kind of conversation that a request belongs to.
    Shape { SingleTurn, MultiTurn, ToolAssisted }
}

/// An estimate of how complex a request is. It is only recorded, and has no effect on routing.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Complexity {
    /// The overall complexity, from 0 to 100.
    pub score: Count,
    pub shape: Shape,
    /// The number of tools that the request declares.
    pub tool_count: Count,
    /// The size of the messages' text and of the tool results.
    pub payload_bytes: Count,
    /// The estimated number of input tokens. Null if the model's context length is unknown.
    pub token_estimate: Option<Count>,
    /// The estimated input as a percentage of the model's context length, which can exceed 100. Null if that length is
    /// unknown; 0 is a real measurement.
    pub context_percent: Option<Count>,
}

impl Complexity {
    /// Returns `None` if there are no messages. `window` is the serving model's context length.
    pub fn measure<'a>(
        transcript: &Sizes,
        schemas: impl Iterator<Item = &'a ToolSchema>,
        window: Option<i64>,
    ) -> Option<Self> {
        if transcript.messages == 0 {
            return None;
        }
        let (tools, tokens) = tools_and_tokens(transcript, schemas);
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

/// Returns how many tools a request declares, and an estimate of its tokens.
pub fn tools_and_tokens<'a>(transcript: &Sizes, schemas: impl Iterator<Item = &'a ToolSchema>) -> (u64, u64) {
    let (tools, schema_bytes) = schemas.fold((0, 0), |(count, bytes), schema| (count + 1, bytes + schema.bytes));
    let dense_bytes = transcript.result_bytes + transcript.argument_bytes + schema_bytes;
    // 3.5 bytes of prose and 2.5 of dense text make a token.
    let text = (transcript.prose_bytes * 2).div_ceil(7) + (dense_bytes * 2).div_ceil(5);
    (tools, text + 8 * transcript.messages + 12 * transcript.tool_calls)
}

/// Divides, and rounds to the nearest whole number. Halves round up.
fn rounded(numerator: u64, denominator: u64) -> u64 {
    (2 * numerator + denominator) / (2 * denominator)
}
