//! What a live decision must leave on record.

use super::{ContextGate, Gate, Outcome, Reason, Scope, SendDecision, ToolCallDecision, Verdict};
use crate::policy::{
    values::{ContextSource, Name},
    vocabulary::{DataClass, vocabulary},
};

vocabulary! {
    /// What a governance event records. Only runtimes report the last three.
    EventKind {
        ToolDenied = "tool_denied",
        ContextBlocked = "context_blocked",
        ApprovalRequired = "approval_required",
        CallBlocked = "call_blocked",
        ResponseBlocked = "response_blocked",
        ContentFilter = "content_filter",
        WriteUnapproved = "write_unapproved",
    }
}

#[derive(Debug)]
pub struct Finding<'a> {
    pub kind: EventKind,
    pub reason: Option<Reason>,
    pub tool: Option<&'a Name>,
    pub data_class: Option<DataClass>,
    pub source: Option<&'a ContextSource>,
    pub observed_only: bool,
}

impl<'a> Finding<'a> {
    fn new(kind: EventKind, outcome: Outcome, reason: Option<Reason>, tool: Option<&'a Name>) -> Self {
        Self { kind, reason, tool, data_class: None, source: None, observed_only: outcome == Outcome::Observed }
    }

    fn of_tool(scope: &Scope, tool: &'a Name) -> Option<Self> {
        let ruling = scope.rule_on(scope.tool(tool));
        let finding = Self::new(EventKind::ToolDenied, ruling.outcome, Some(ruling.reason?), Some(tool));
        Some(Self { data_class: ruling.data_class, ..finding })
    }

    fn of_context(context: &'a ContextGate) -> Option<Self> {
        let finding = Self::new(EventKind::ContextBlocked, context.gate.outcome, Some(context.gate.reason?), None);
        Some(Self { data_class: context.data_class, source: context.source.as_ref(), ..finding })
    }

    fn of_call(gates: [&Gate; 3], tool: Option<&'a Name>) -> impl Iterator<Item = Self> {
        let refusing = gates.into_iter().filter(|gate| gate.refuses());
        refusing.map(move |gate| Self::new(EventKind::CallBlocked, gate.outcome, gate.reason, tool))
    }
}

impl ToolCallDecision<'_> {
    pub fn findings<'a>(&'a self, scope: &Scope, tool: &'a Name) -> Vec<Finding<'a>> {
        let gates = &self.gates;
        let approval = (self.verdict == Verdict::AllowedAfterApproval)
            .then(|| Finding::new(EventKind::ApprovalRequired, gates.approval.outcome, None, Some(tool)));
        let own = [Finding::of_tool(scope, tool), Finding::of_context(&gates.input_context), approval];
        let blocks = Finding::of_call([&gates.access, &gates.routing.gate, &gates.budget.gate], Some(tool));
        own.into_iter().flatten().chain(blocks).collect()
    }
}

impl SendDecision<'_> {
    pub fn findings(&self, scope: &Scope) -> Vec<Finding<'_>> {
        let gates = &self.gates;
        (self.tools.iter().filter_map(|offered| Finding::of_tool(scope, offered.tool)))
            .chain(Finding::of_context(&gates.input_context))
            .chain(Finding::of_call([&gates.access, &gates.routing.gate, &gates.budget.gate], None))
            .collect()
    }
}
