//! Decides whether a candidate can serve a call at all, and explains why not.

use itertools::Itertools;

use crate::{
    base::vocabulary::{Capability, Operation, vocabulary},
    policy::catalogue::{Candidate, Criteria, Model, RefusalReason},
};

vocabulary! {
    /// Why no model can serve.
    NoModel { NoCandidates, AllRefused, ModelInactive, ProviderDown }
}

/// The capabilities that one call needs, beyond the configuration's criteria.
#[derive(Debug, Clone, Copy, Default)]
pub struct Demand {
    pub operation: Option<Capability>,
    pub with_tools: bool,
}

impl From<Operation> for Demand {
    fn from(operation: Operation) -> Self {
        Self { operation: operation.capability(), with_tools: false }
    }
}

impl Demand {
    fn capabilities(self) -> impl Iterator<Item = Capability> {
        self.operation.into_iter().chain(self.with_tools.then_some(Capability::Tools))
    }

    /// Returns whether the model lacks a needed capability. A model that declares none is assumed to have them all.
    pub(super) fn is_unmet_by(self, model: &Model) -> bool {
        !model.capabilities.is_empty() && self.capabilities().any(|needed| !model.capabilities.contains(&needed))
    }
}

impl RefusalReason {
    /// Returns a sentence that says what was needed, and what the model has.
    pub(super) fn describe(self, criteria: &Criteria, demand: Demand, candidate: &Candidate) -> String {
        let model = &candidate.model;
        let has = || listed(model.capabilities.iter().unique());
        match self {
            Self::CapabilityMissing => {
                format!("The criteria need {}; the model has {}.", listed(criteria.capabilities.iter().unique()), has())
            }
            Self::AdapterNotAllowed => format!(
                "The criteria allow the adapters {}; the model's is {}.",
                listed(criteria.adapters.iter().flatten().take(20)),
                candidate.provider.adapter
            ),
            Self::ContextTooSmall => format!(
                "The criteria need a context of {} tokens; the model's is {}.",
                criteria.min_context_length.unwrap_or_default(),
                model.window().map_or("unknown".to_owned(), |length| length.to_string())
            ),
            Self::CostAboveLimit => format!(
                "The criteria allow ${} per million input tokens; the model costs ${}.",
                criteria.max_input_price.unwrap_or_default(),
                model.input_price.unwrap_or_default()
            ),
            Self::OperationCapabilityMissing => {
                format!("The operation needs {}; the model has {}.", listed(demand.capabilities()), has())
            }
        }
    }
}

fn listed(mut words: impl Iterator<Item = impl std::fmt::Display>) -> String {
    Some(words.join(", ")).filter(|text| !text.is_empty()).unwrap_or_else(|| "none".to_owned())
}
