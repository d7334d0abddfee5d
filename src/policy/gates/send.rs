//! The question before a model call.

use chrono::{DateTime, Utc};
use itertools::Itertools;
use serde::Serialize;
use utoipa::ToSchema;

use super::{
    ActorView, ContextGate, Gate, Scope, Standing, ToolVerdict, Verdict, admits,
    budget::{BudgetGate, Planned},
    routing::RoutingGate,
};
use crate::policy::{
    catalogue::Model,
    routing::Demand,
    values::{Money, Name},
    vocabulary::Operation,
};

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct SendDecision<'a> {
    pub verdict: Verdict,
    pub catalogue_revision: i64,
    pub actor: ActorView<'a>,
    pub gates: SendGates<'a>,
    pub model: Option<ModelRef<'a>>,
    /// To try in this order if the call fails: those that are active, open to the actor and have a model.
    pub fallbacks: Vec<Fallback<'a>>,
    /// The skills to inject.
    pub skills: Vec<&'a Name>,
    /// The snippets to inject.
    pub snippets: Vec<&'a Name>,
    /// Each offered tool on its own. Take the blocked ones out; they do not block the send.
    pub tools: Vec<OfferedTool<'a>>,
    #[serde(skip)]
    pub demand: Demand,
}

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct SendGates<'a> {
    pub access: Gate,
    pub input_context: ContextGate,
    pub routing: RoutingGate<'a>,
    pub budget: BudgetGate<'a>,
}

impl SendGates<'_> {
    pub fn all(&self) -> [&Gate; 4] {
        [&self.access, &self.input_context.gate, &self.routing.gate, &self.budget.gate]
    }
}

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ModelRef<'a> {
    pub id: &'a Name,
    pub provider: &'a Name,
    pub model_id: &'a Name,
}

impl<'a> From<&'a Model> for ModelRef<'a> {
    fn from(model: &'a Model) -> Self {
        Self { id: &model.id, provider: &model.provider, model_id: &model.model_id }
    }
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Fallback<'a> {
    pub configuration: &'a Name,
    pub model: ModelRef<'a>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct OfferedTool<'a> {
    pub tool: &'a Name,
    #[serde(flatten)]
    pub judged: ToolVerdict,
}

impl SendDecision<'_> {
    pub fn removed_tools(&self) -> foldhash::HashSet<&Name> {
        self.tools
            .iter()
            .filter(|offered| offered.judged.verdict == Verdict::Blocked)
            .map(|offered| offered.tool)
            .collect()
    }
}

impl<'a> Scope<'a> {
    pub fn decide_send(
        &self,
        operation: Operation,
        offered: impl Iterator<Item = &'a Name>,
        planned_cost: Option<Money>,
        now: DateTime<Utc>,
    ) -> SendDecision<'a> {
        let judge = |tool| OfferedTool { tool, judged: self.tool_verdict(Standing::default(), self.tool(tool)) };
        let tools = offered.unique().map(judge).collect_vec();
        let with_tools = tools.iter().any(|offered| offered.judged.verdict != Verdict::Blocked);
        let demand = Demand { with_tools, ..operation.into() };
        let gates = SendGates {
            access: self.access_gate(),
            input_context: self.context_gate(),
            routing: self.routing_gate(demand),
            budget: self.budget_gate(Planned { requests: 1, cost: planned_cost, at: now }),
        };
        let open = self.policy.catalogue.fallbacks(self.configuration).filter(|fallback| admits(fallback, self.actor));
        let fallbacks = open.filter_map(|fallback| {
            let model = self.policy.select_model(fallback, demand).ok()?;
            Some(Fallback { configuration: &fallback.id, model: model.into() })
        });
        SendDecision {
            verdict: Verdict::of(gates.all().map(|gate| gate.outcome)),
            catalogue_revision: self.policy.catalogue.revision,
            actor: self.actor.view(),
            model: gates.routing.selected.map(Into::into),
            gates,
            fallbacks: fallbacks.collect(),
            skills: self.effective_skills().map(|skill| &skill.id).unique().collect(),
            snippets: self.active_snippets().map(|snippet| &snippet.id).unique().collect(),
            tools,
            demand,
        }
    }
}
