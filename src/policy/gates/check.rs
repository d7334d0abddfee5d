//! The traits that a gate implements, and the input that it is given.

use chrono::{DateTime, Utc};

use super::{
    finding::{EventKind, Ruling},
    matching::ToolMatches,
    outcome::Gate,
    plan::Pricing,
    question::Facts,
    scope::Scope,
};
use crate::{
    base::values::{Money, Name},
    policy::routing::Demand,
};

/// What the call being decided would add to the budgets.
#[derive(Debug, Clone, Copy)]
pub struct Planned<'a> {
    /// How a send is priced. This is `None` for a tool call.
    pub send: Option<Pricing<'a>>,
    pub cost: Option<Money>,
    /// The time of the call. Without one, budgets are not checked.
    pub at: Option<DateTime<Utc>>,
}

/// Everything that a gate may look at.
pub struct GateInput<'q, 'a> {
    pub scope: &'q Scope<'a>,
    pub facts: &'q Facts,
    pub demand: Demand,
    pub planned: Planned<'a>,
    /// This and `tool_matches` are placeholders if the question is not about one particular tool.
    pub tool: &'q Name,
    pub tool_matches: &'q ToolMatches<'a>,
}

impl<'q, 'a> GateInput<'q, 'a> {
    pub fn without_tool(scope: &'q Scope<'a>, facts: &'q Facts, demand: Demand, planned: Planned<'a>) -> Self {
        static NO_TOOL: (Name, ToolMatches) = (Name::UNKNOWN, ToolMatches::NOTHING);
        Self { scope, facts, demand, planned, tool: &NO_TOOL.0, tool_matches: &NO_TOOL.1 }
    }
}

/// A gate. The implementing type is the gate's full answer.
pub trait Check<'a> {
    /// The kind of event that is recorded when the gate does not simply permit the call.
    const EVENT: EventKind;

    fn evaluate(input: &GateInput<'_, 'a>) -> Self;

    fn gate(&self) -> &Gate;

    /// Returns one ruling for each event that the answer may cause.
    fn rulings(&self) -> impl Iterator<Item = Ruling<'_>> {
        std::iter::once(Ruling::of(self.gate()))
    }
}

/// A gate that depends on the tool must also answer without building a message, because thousands of tools may be
/// checked at once.
pub trait QuickCheck<'a>: Check<'a> {
    fn quick_check(scope: &Scope<'a>, tool_matches: &ToolMatches<'a>) -> Ruling<'a>;
}
