//! The decision whether an actor may open a session with a tool server.

use crate::{
    base::vocabulary::Operation,
    policy::gates::{
        check::{Check, GateInput, Planned},
        checks::access::AccessGate,
        finding::{Finding, Ruling},
        outcome::{Gate, Verdict},
        question::Facts,
        scope::Scope,
    },
};

impl Scope<'_> {
    /// Runs the access gate alone, before a session with a tool server. Also returns the finding that a live decision
    /// records.
    pub fn decide_access(&self, facts: &Facts) -> (Gate, Verdict, Option<Finding<'static>>) {
        let planned = Planned { send: None, cost: None, at: None };
        let AccessGate(gate) = Check::evaluate(&GateInput::without_tool(self, facts, Operation::Tools.into(), planned));
        let verdict = Verdict::of([gate.outcome]);
        let finding = Ruling::of(&gate).finding(AccessGate::EVENT, None, verdict);
        (gate, verdict, finding)
    }
}
