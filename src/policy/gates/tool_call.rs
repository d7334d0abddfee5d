//! The question before a tool runs, and its short form for many tools at once.

use chrono::{DateTime, Utc};
use serde::Serialize;
use utoipa::ToSchema;

use super::{
    check::{Asked, Planned},
    finding::Finding,
    list::{Glances, SendGates, Standing, ToolCallGates},
    outcome::{Outcome, Reason, Verdict},
    question::{Facts, ToolCallQuestion},
    scope::{ActorView, Scope},
};
use crate::{
    base::{values::Name, vocabulary::Operation},
    policy::{
        catalogue::Tool,
        settings::{Warning, WarningCode},
    },
};

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ToolCallDecision<'a> {
    pub verdict: Verdict,
    pub catalogue_revision: i64,
    pub actor: ActorView<'a>,
    pub gates: ToolCallGates<'a>,
    /// What was not understood in `messages`, and what rules make of that.
    pub warnings: Vec<Warning>,
    #[serde(skip)]
    pub tool: &'a Name,
}

impl ToolCallDecision<'_> {
    pub fn findings(&self) -> Vec<Finding<'_>> {
        self.gates.findings(Some(self.tool))
    }
}

/// A verdict on one tool, in short. Rules with a condition are left out, as there is no call to judge.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, ToSchema)]
pub struct ToolVerdict {
    pub verdict: Verdict,
    /// The tool gate's outcome.
    pub outcome: Outcome,
    /// The first gate's reason that refuses; with none, the tool gate's or a rule's if it observed.
    pub reason: Option<Reason>,
}

/// A verdict on one tool, before there is a call of it.
#[derive(Debug, Serialize, ToSchema)]
pub struct OfferedTool {
    pub tool: Name,
    /// Of the rules, only those without a condition count here.
    pub verdict: Verdict,
    /// The tool gate's outcome.
    pub outcome: Outcome,
    /// The first gate's reason that refuses; with none, the tool gate's or a rule's if it observed.
    pub reason: Option<Reason>,
    /// The rules that may apply to a call.
    pub rules: Vec<Name>,
}

impl Glances<'_> {
    #[inline]
    pub fn verdict(&self, standing: Standing) -> ToolVerdict {
        let refusal = self.refusal(standing);
        let outcomes = self.all().map(|(_, ruling)| ruling.outcome).chain(refusal.map(|_| Outcome::Refused));
        let reason = refusal.or_else(|| self.all().find_map(|(_, ruling)| ruling.reason));
        ToolVerdict { verdict: Verdict::of(outcomes), outcome: self.tool.outcome, reason }
    }
}

impl<'a> Scope<'a> {
    pub fn decide_tool_call(
        &self,
        question: &'a ToolCallQuestion,
        facts: &Facts,
        now: DateTime<Utc>,
    ) -> ToolCallDecision<'a> {
        let gates = ToolCallGates::ask(&Asked {
            scope: self,
            facts,
            demand: Operation::Tools.into(),
            planned: Planned { send: None, cost: question.planned_cost, at: Some(now) },
            tool: &question.tool,
            offer: &self.match_rules(question, facts),
        });
        let warnings = question.messages.iter().flat_map(|transcript| transcript.warnings());
        ToolCallDecision {
            verdict: gates.verdict(),
            catalogue_revision: self.policy.catalogue.revision,
            actor: self.actor.view(),
            gates,
            warnings: warnings.map(|message| Warning::new(WarningCode::UnreadMessage, message)).collect(),
            tool: &question.tool,
        }
    }

    /// With no time given, budgets are left out: they say what was spent, not what is permitted.
    pub fn standing(&self, facts: &Facts, now: Option<DateTime<Utc>>) -> Standing {
        let planned = Planned { send: None, cost: None, at: now };
        Standing::of(&SendGates::ask(&Asked::without_tool(self, facts, Operation::Tools.into(), planned)))
    }

    pub fn tool_verdict(&self, standing: Standing, tool: Option<&'a Tool>) -> ToolVerdict {
        Glances::at(self, &Scope::offer(tool, &self.rules_for(tool))).verdict(standing)
    }

    /// The verdict on the tool with this id, and the rules that may apply to a call of it.
    pub fn offered_tool(&self, standing: Standing, id: &Name, tool: Option<&'a Tool>) -> OfferedTool {
        let rules = self.rules_for(tool);
        let ToolVerdict { verdict, outcome, reason } = Glances::at(self, &Scope::offer(tool, &rules)).verdict(standing);
        let rules = rules.into_iter().map(|rule| rule.id.clone()).collect();
        OfferedTool { tool: id.clone(), verdict, outcome, reason, rules }
    }
}
