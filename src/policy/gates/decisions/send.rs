//! Decides on a send, which is the question that is asked before a model call.

use chrono::{DateTime, Utc};
use itertools::Itertools;
use serde::Serialize;
use utoipa::ToSchema;

use super::tool_call::OfferedTool;
use crate::{
    base::values::Name,
    policy::{
        catalogue::Model,
        gates::{
            check::{GateInput, Planned},
            finding::Finding,
            list::{CallLevelResult, QuickChecks, SendGates},
            outcome::{Reason, Verdict},
            plan::SendEstimate,
            question::{Facts, SendQuestion},
            scope::{ActorView, Scope},
            serving::SkippedFallback,
        },
        routing::Demand,
        spending::Usage,
    },
};

/// The decision on a model call.
#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct SendDecision<'a> {
    pub verdict: Verdict,
    pub catalogue_revision: i64,
    pub actor: ActorView<'a>,
    pub gates: SendGates<'a>,
    /// The model to call. Null if none can serve.
    pub model: Option<ModelRef<'a>>,
    /// The fallbacks to try, in this order, if the call fails. Each is active, open to the actor, and has a model.
    pub fallbacks: Vec<Fallback<'a>>,
    /// The remaining fallbacks, each with the reason why it cannot be used.
    pub skipped_fallbacks: Vec<SkippedFallback<'a>>,
    /// The skills to inject.
    pub skills: Vec<&'a Name>,
    /// The snippets to inject.
    pub snippets: Vec<&'a Name>,
    /// A verdict for each offered tool. Remove the blocked tools from the request; they do not block the send.
    pub tools: Vec<OfferedTool>,
    #[serde(skip)]
    pub demand: Demand,
    /// What a live send reserves, or `None` if no budget applies.
    #[serde(skip)]
    pub to_reserve: Option<Usage>,
}

/// A model of the catalogue, with its provider and the provider's own name for it.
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

/// A configuration to fall back to, with the model that would serve it.
#[derive(Debug, Serialize, ToSchema)]
pub struct Fallback<'a> {
    pub configuration: &'a Name,
    pub model: ModelRef<'a>,
}

impl<'a> SendDecision<'a> {
    pub fn removed_tools(&self) -> foldhash::HashSet<&Name> {
        self.tools.iter().filter(|offered| offered.verdict == Verdict::Blocked).map(|offered| &offered.tool).collect()
    }

    /// Returns the findings to record. No tool is called yet, so none of them is a need for approval.
    pub fn findings(&self, scope: &Scope<'a>) -> Vec<Finding<'_>> {
        let mut findings = Vec::new();
        for OfferedTool { tool: id, .. } in self.tools.iter().filter(|offered| offered.reason.is_some()) {
            let tool = scope.tool(id);
            let quick_checks = QuickChecks::run(scope, &Scope::unconditional_matches(tool, &scope.rules_for(tool)));
            findings
                .extend(quick_checks.all().filter_map(|(kind, ruling)| ruling.finding(kind, Some(id), self.verdict)));
        }
        findings.extend(self.gates.findings(None));
        findings
    }
}

impl<'a> Scope<'a> {
    pub fn decide_send(&self, question: &SendQuestion, facts: &Facts, now: DateTime<Utc>) -> SendDecision<'a> {
        let offered = question.tools.iter().chain(question.declared_tools().map(|schema| &schema.name));
        let tools =
            offered.unique().map(|id| self.offered_tool(CallLevelResult::default(), id, self.tool(id))).collect_vec();
        let with_tools = tools.iter().any(|offered| offered.verdict != Verdict::Blocked);
        let demand = Demand { with_tools, ..question.operation.into() };
        let estimate = SendEstimate::of(self, question);
        let serving = self.serving(demand).ok();

        let (mut fallbacks, mut skipped_fallbacks) = (Vec::new(), Vec::new());
        let is_serving = |id| serving.is_some_and(|(_, fallback)| fallback == Some(id));
        for (configuration, model) in self.fallbacks(demand).filter(|(id, _)| !is_serving(*id)) {
            match model {
                Ok(model) if estimate.as_ref().is_some_and(|estimate| estimate.escapes_cost_limit(model)) => {
                    skipped_fallbacks.push(SkippedFallback { configuration, reason: Reason::ModelUnpriced });
                }
                Ok(model) => fallbacks.push((configuration, model)),
                Err(reason) => skipped_fallbacks.push(SkippedFallback { configuration, reason }),
            }
        }

        let priced = estimate.map(|estimate| {
            let models = serving
                .map(|(model, _)| model)
                .into_iter()
                .chain(fallbacks.iter().map(|(_, model)| *model))
                .collect_vec();
            (estimate.pricing(&models), estimate.to_reserve(&models))
        });
        let (pricing, to_reserve) = priced.unzip();

        let planned = Planned { send: Some(pricing.unwrap_or_default()), cost: question.planned_cost, at: Some(now) };
        let gates = SendGates::evaluate(&GateInput::without_tool(self, facts, demand, planned));
        SendDecision {
            verdict: gates.verdict(),
            catalogue_revision: self.policy.catalogue.revision,
            actor: self.actor.view(),
            model: gates.routing.selected.map(Into::into),
            gates,
            fallbacks: fallbacks
                .into_iter()
                .map(|(configuration, model)| Fallback { configuration, model: model.into() })
                .collect(),
            skipped_fallbacks,
            skills: self.effective_skills().map(|skill| &skill.id).unique().collect(),
            snippets: self.active_snippets().map(|snippet| &snippet.id).unique().collect(),
            tools,
            demand,
            to_reserve,
        }
    }
}
