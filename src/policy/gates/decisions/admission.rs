//! Decisions that need only some of the gates.

use chrono::{DateTime, Utc};

use crate::{
    base::{values::Name, vocabulary::Operation},
    policy::gates::{
        check::{Check, GateInput, Planned},
        checks::access::AccessGate,
        finding::{Finding, Ruling},
        list::{QuickChecks, SendGates},
        outcome::{Gate, Outcome, Verdict},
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

    /// Whether the gates that do not look at the tool permit a call without a planned cost, and observe nothing.
    pub fn is_clear(&self, facts: &Facts, now: DateTime<Utc>) -> bool {
        let planned = Planned { send: None, cost: None, at: Some(now) };
        let gates = SendGates::evaluate(&GateInput::without_tool(self, facts, Operation::Tools.into(), planned));
        gates.all().all(|gate| gate.outcome == Outcome::Permitted)
    }

    /// Whether the other gates do so too, for any call of this tool.
    pub fn is_clear_for(&self, tool: &Name) -> bool {
        let tool = self.tool(tool);
        self.rules_for(tool).is_empty()
            && QuickChecks::run(self, &Scope::unconditional_matches(tool, &[]))
                .all()
                .all(|(_, ruling)| ruling.outcome == Outcome::Permitted)
    }
}
