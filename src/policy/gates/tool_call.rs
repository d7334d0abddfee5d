//! The question before a tool runs.

use chrono::{DateTime, Utc};
use serde::Serialize;
use utoipa::ToSchema;

use super::{
    ActorView, ContextGate, Gate, Outcome, Reason, Scope, Verdict, approval,
    budget::{BudgetGate, Planned},
    routing::RoutingGate,
    tool::ToolGate,
};
use crate::policy::{
    catalogue::Tool,
    values::{Money, Name},
    vocabulary::Operation,
};

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ToolCallDecision<'a> {
    pub verdict: Verdict,
    pub catalogue_revision: i64,
    pub actor: ActorView<'a>,
    pub gates: ToolCallGates<'a>,
}

/// Every gate is asked, so that the answer shows all that stands in the way.
#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ToolCallGates<'a> {
    pub access: Gate,
    pub tool: ToolGate<'a>,
    pub input_context: ContextGate,
    pub routing: RoutingGate<'a>,
    pub approval: Gate,
    pub budget: BudgetGate<'a>,
}

impl ToolCallGates<'_> {
    pub fn all(&self) -> [&Gate; 6] {
        [&self.access, &self.tool.gate, &self.input_context.gate, &self.routing.gate, &self.approval, &self.budget.gate]
    }
}

/// A verdict on one tool, in short.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, ToSchema)]
pub struct ToolVerdict {
    pub verdict: Verdict,
    /// The tool gate's outcome.
    pub outcome: Outcome,
    /// The first gate's reason that refuses; with none, the tool gate's if it observed.
    pub reason: Option<Reason>,
}

/// What the gates that do not look at the tool say, so that many tools can be judged at the cost of one.
#[derive(Debug, Clone, Copy, Default)]
pub struct Standing {
    access: Option<Reason>,
    after_tool: Option<Reason>,
}

impl<'a> Scope<'a> {
    pub fn decide_tool_call(&self, id: &Name, planned_cost: Option<Money>, now: DateTime<Utc>) -> ToolCallDecision<'a> {
        let tool = self.tool(id);
        let gates = ToolCallGates {
            access: self.access_gate(),
            tool: self.tool_gate(id, tool),
            input_context: self.context_gate(),
            routing: self.routing_gate(Operation::Tools.into()),
            approval: approval::gate(tool),
            budget: self.budget_gate(Planned { requests: 0, cost: planned_cost, at: now }),
        };
        ToolCallDecision {
            verdict: Verdict::of(gates.all().map(|gate| gate.outcome)),
            catalogue_revision: self.policy.catalogue.revision,
            actor: self.actor.view(),
            gates,
        }
    }

    /// With no time given, budgets are left out: they say what was spent, not what is permitted.
    pub fn standing(&self, now: Option<DateTime<Utc>>) -> Standing {
        let budget = now.map(|at| self.budget_gate(Planned { requests: 0, cost: None, at }).gate);
        let later = [self.context_gate().gate, self.routing_gate(Operation::Tools.into()).gate];
        let after_tool = later.into_iter().chain(budget).find(Gate::refuses).and_then(|gate| gate.reason);
        Standing { access: self.access_gate().reason, after_tool }
    }

    pub fn tool_verdict(&self, standing: Standing, tool: Option<&Tool>) -> ToolVerdict {
        let ruling = self.rule_on(tool);
        let own_refusal = ruling.reason.filter(|_| ruling.outcome == Outcome::Refused);
        let refusal = standing.access.or(own_refusal).or(standing.after_tool);
        let outcomes = [approval::gate(tool).outcome].into_iter().chain(refusal.map(|_| Outcome::Refused));
        ToolVerdict { verdict: Verdict::of(outcomes), outcome: ruling.outcome, reason: refusal.or(ruling.reason) }
    }
}
