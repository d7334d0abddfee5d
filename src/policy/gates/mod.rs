//! The gates, each of which checks one aspect of a call. The simulator, the live decision, the matrix and the change
//! preview all use them.
//!
//! To add a gate, put a file that implements [`check::Check`] into `checks/`, and add a line to `list.rs`.

mod access;
mod admission;
mod approval;
mod budget;
mod check;
mod context;
mod finding;
mod list;
mod matching;
mod outcome;
mod plan;
mod question;
mod routing;
mod rules;
mod scope;
mod send;
mod serving;
mod tool;
mod tool_call;

pub use super::rules::{Trail, TrailEntry};
pub use access::admits;
pub use context::ContextGate;
pub use finding::{EventKind, Finding};
pub use list::{SendGates, Standing, ToolCallGates};
pub use outcome::{Gate, Outcome, Reason, Verdict};
pub use question::{Facts, SendQuestion, ToolArguments, ToolCallQuestion};
pub use scope::{Actor, ActorView, Scope};
pub use send::{ModelRef, SendDecision};
pub use tool_call::{OfferedTool, ToolCallDecision, ToolVerdict};
