//! What a gate is given, and what it must be able to tell.

use chrono::{DateTime, Utc};

use super::{
    finding::{EventKind, Ruling},
    matching::Offer,
    outcome::Gate,
    plan::Pricing,
    question::Facts,
    scope::Scope,
};
use crate::{
    base::values::{Money, Name},
    policy::routing::Demand,
};

/// What the call in question would add.
#[derive(Debug, Clone, Copy)]
pub struct Planned<'a> {
    /// `None` for a tool call.
    pub send: Option<Pricing<'a>>,
    pub cost: Option<Money>,
    /// With no time, budgets are left out.
    pub at: Option<DateTime<Utc>>,
}

pub struct Asked<'q, 'a> {
    pub scope: &'q Scope<'a>,
    pub facts: &'q Facts,
    pub demand: Demand,
    pub planned: Planned<'a>,
    /// This and `offer` say nothing where the question is about no one tool.
    pub tool: &'q Name,
    pub offer: &'q Offer<'a>,
}

impl<'q, 'a> Asked<'q, 'a> {
    pub fn without_tool(scope: &'q Scope<'a>, facts: &'q Facts, demand: Demand, planned: Planned<'a>) -> Self {
        static NO_TOOL: (Name, Offer) = (Name::UNKNOWN, Offer::NOTHING);
        Self { scope, facts, demand, planned, tool: &NO_TOOL.0, offer: &NO_TOOL.1 }
    }
}

pub trait Check<'a> {
    /// What is recorded when the gate does not simply permit.
    const EVENT: EventKind;

    fn ask(asked: &Asked<'_, 'a>) -> Self;

    fn gate(&self) -> &Gate;

    /// One for each event that the answer may give.
    fn rulings(&self) -> impl Iterator<Item = Ruling<'_>> {
        std::iter::once(Ruling::of(self.gate()))
    }
}

/// A gate that looks at the tool must also answer without words, as thousands of tools may be judged at once.
pub trait Glance<'a>: Check<'a> {
    fn glance(scope: &Scope<'a>, offer: &Offer<'a>) -> Ruling<'a>;
}
