//! Explains a routing decision to an operator.

use serde::Serialize;
use utoipa::ToSchema;

use super::{
    Demand, NoModel, RefusalReason, Signal,
    ranking::{OrderedBy, Ranker, SignalValues},
};
use crate::{
    base::{
        values::Name,
        vocabulary::{Capability, Enforcement, PolicyMode, vocabulary},
    },
    policy::{Policy, catalogue::Configuration},
};

vocabulary! {
    /// Whether the capability that the operation needs was enforced, only observed, or played no part.
    OperationAxis { NotApplied, Enforced, Observed }
}

/// Why a configuration gets its model. A configuration with a fixed model has no ranking.
#[derive(Serialize, ToSchema)]
#[serde(untagged)]
#[schema(discriminator(
    property_name = "selection",
    mapping(("fixed" = "#/components/schemas/FixedExplanation"), ("criteria" = "#/components/schemas/CriteriaExplanation"))
))]
pub enum Explanation<'a> {
    Fixed(FixedExplanation<'a>),
    Criteria(CriteriaExplanation<'a>),
}

vocabulary! { FixedSelection { Fixed } }
vocabulary! { CriteriaSelection { Criteria } }

/// The explanation for a configuration that names its model.
#[derive(Serialize, ToSchema)]
pub struct FixedExplanation<'a> {
    #[schema(inline)]
    selection: FixedSelection,
    model: &'a Name,
}

/// The explanation for a configuration that chooses its model by criteria.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct CriteriaExplanation<'a> {
    #[schema(inline)]
    selection: CriteriaSelection,
    /// The id of the chosen model. Null if no model is eligible.
    pub model: Option<&'a Name>,
    /// Why no model is eligible. Null if one is.
    empty_because: Option<NoModel>,
    policy_mode: PolicyMode,
    /// True if the request named a mode to try.
    policy_mode_overridden: bool,
    operation_axis: OperationAxis,
    operation_enforcement: Enforcement,
    required_capability: Option<Capability>,
    /// The models that could serve, best first.
    eligible: Vec<EligibleModel<'a>>,
    /// The models that cannot serve, in the order of their ids.
    refused: Vec<RefusedModel<'a>>,
    /// The signals that took part in the ordering.
    signals_used: Vec<Signal>,
}

/// A model that could serve the call, with what it was ranked by.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct EligibleModel<'a> {
    model: &'a Name,
    provider: &'a Name,
    priority: i32,
    score: f64,
    signals: SignalValues,
    /// The key by which this model ranks behind the previous one. Null for the first model.
    behind_because: Option<OrderedBy>,
    /// True if the model is eligible only because the operation's capability is observed and not enforced.
    lacks_operation_capability: bool,
}

/// A model that cannot serve the call, with the reasons.
#[derive(Serialize, ToSchema)]
pub struct RefusedModel<'a> {
    model: &'a Name,
    provider: &'a Name,
    /// The first of `reasons`.
    reason: RefusalReason,
    reasons: Vec<Refusal>,
}

/// One reason why a model cannot serve the call.
#[derive(Serialize, ToSchema)]
pub struct Refusal {
    reason: RefusalReason,
    message: String,
}

impl Policy {
    pub fn explain<'a>(
        &'a self,
        configuration: &'a Configuration,
        demand: Demand,
        tried_mode: Option<PolicyMode>,
    ) -> Explanation<'a> {
        let mode = tried_mode.unwrap_or(self.settings.policy_mode);
        let Some(ranker) = Ranker::new(self, configuration, demand, mode) else {
            let model = configuration.model.as_ref().unwrap_or(&configuration.id);
            return Explanation::Fixed(FixedExplanation { selection: FixedSelection::Fixed, model });
        };
        let ranking = ranker.rank();
        let above = [None].into_iter().chain(ranking.eligible.iter().map(Some));
        let eligible = Vec::from_iter(ranking.eligible.iter().zip(above).map(|(scored, above)| EligibleModel {
            model: &scored.candidate.model.id,
            provider: &scored.candidate.provider.id,
            priority: scored.candidate.provider.priority,
            score: scored.score,
            signals: scored.signals,
            behind_because: above.map(|above| ranker.compare(above, scored).1),
            lacks_operation_capability: demand.is_unmet_by(&scored.candidate.model),
        }));
        let refused = ranking.refused.iter().map(|&(candidate, reason)| RefusedModel {
            model: &candidate.model.id,
            provider: &candidate.provider.id,
            reason,
            reasons: (ranker.refusals(candidate))
                .map(|reason| Refusal { reason, message: reason.describe(ranker.criteria, demand, candidate) })
                .collect(),
        });
        let operation_enforcement = self.settings.operation_enforcement;
        Explanation::Criteria(CriteriaExplanation {
            selection: CriteriaSelection::Criteria,
            model: eligible.first().map(|best| best.model),
            empty_because: eligible.is_empty().then(|| ranker.why_empty()),
            policy_mode: mode,
            policy_mode_overridden: tried_mode.is_some(),
            operation_axis: match (demand.operation, operation_enforcement) {
                (None, _) => OperationAxis::NotApplied,
                (_, Enforcement::Enforce) => OperationAxis::Enforced,
                (_, Enforcement::Observe) => OperationAxis::Observed,
            },
            operation_enforcement,
            required_capability: demand.operation,
            signals_used: ranker.signals_used(&ranking.eligible),
            refused: refused.collect(),
            eligible,
        })
    }
}
