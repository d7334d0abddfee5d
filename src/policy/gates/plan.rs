//! Estimates what a send may cost, before the call is made.

use super::{question::SendQuestion, scope::Scope};
use crate::{
    base::values::{Count, Name},
    policy::{budgets::Tariff, catalogue::Model, complexity::tools_and_tokens, spending::Usage},
};

const DEFAULT_OUTPUT_TOKENS: i64 = 1_000;

/// How the cost limits see a send.
#[derive(Debug, Clone, Copy, Default)]
pub struct Pricing<'a> {
    /// Whether every model that can serve the send is free.
    pub is_free: bool,
    /// The serving model, if a cost limit could not count its calls.
    pub unpriced: Option<&'a Name>,
}

/// The estimated size of a send to which a budget applies.
pub(super) struct SendEstimate<'q, 'a> {
    scope: &'q Scope<'a>,
    question: &'q SendQuestion,
    input_tokens: i64,
    output_tokens: i64,
}

impl<'q, 'a> SendEstimate<'q, 'a> {
    pub fn of(scope: &'q Scope<'a>, question: &'q SendQuestion) -> Option<Self> {
        (!scope.budgets().is_empty()).then(|| Self {
            scope,
            question,
            input_tokens: tools_and_tokens(&question.messages, question.declared_tools()).1 as i64,
            output_tokens: question.max_output_tokens.map_or(DEFAULT_OUTPUT_TOKENS, Count::get),
        })
    }

    fn tariff(&self, model: &Model) -> Tariff {
        self.scope.policy.catalogue.tariff(model, self.question.operation)
    }

    /// Returns whether a cost limit applies but could not count calls to this model.
    pub fn escapes_cost_limit(&self, model: &Model) -> bool {
        self.tariff(model) == Tariff::Unpriced && self.scope.budgets().iter().any(|(.., budget)| budget.limits_cost())
    }

    /// Prices the send. `models` must begin with the model that serves.
    pub fn pricing(&self, models: &[&'a Model]) -> Pricing<'a> {
        let costs_nothing = |model: &&Model| self.tariff(model) == Tariff::Free;
        Pricing {
            is_free: self.question.planned_cost.is_none_or(|cost| cost.0.is_zero()) && models.iter().all(costs_nothing),
            unpriced: models.first().filter(|model| self.escapes_cost_limit(model)).map(|model| &model.id),
        }
    }

    /// Returns what to reserve. Without a planned cost it uses the most expensive model, as any of them may end up
    /// serving.
    pub fn to_reserve(&self, models: &[&Model]) -> Usage {
        let output_tokens = if self.question.operation.has_output_tokens() { self.output_tokens } else { 0 };
        let cost_on =
            |model: &&Model| self.scope.policy.catalogue.budgeted_cost(model, self.input_tokens, output_tokens);
        let highest_cost = || models.iter().filter_map(cost_on).max();
        let cost = self.question.planned_cost.or_else(highest_cost).unwrap_or_default();
        Usage { requests: 1, tokens: self.input_tokens + self.output_tokens, cost, unpriced_calls: 0 }
    }
}
