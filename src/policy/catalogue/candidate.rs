//! The candidates that routing chooses among, and how they are tested against a configuration's criteria.

use std::{cmp::Reverse, sync::Arc};

use super::records::{Criteria, Model, Provider, allows};
use crate::base::vocabulary::vocabulary;

/// An active model of an active provider.
pub struct Candidate {
    pub model: Arc<Model>,
    pub provider: Arc<Provider>,
    /// The sum of the input and output prices, as far as they are known.
    pub price: Option<f64>,
}

impl Candidate {
    /// Returns the candidate's priority tier. A lower tier ranks first, whatever the signals say.
    pub fn tier(&self) -> (bool, Reverse<i32>) {
        (self.provider.down, Reverse(self.provider.priority))
    }
}

vocabulary! {
    /// Why a model cannot serve a configuration.
    RefusalReason { AdapterNotAllowed, CapabilityMissing, ContextTooSmall, CostAboveLimit, OperationCapabilityMissing }
}

/// Returns the criteria that a candidate fails, in the order in which they are reported.
pub fn unmet_criteria(criteria: &Criteria, candidate: &Candidate) -> impl Iterator<Item = RefusalReason> + use<> {
    let model = &candidate.model;
    let lacks_capability = criteria.capabilities.iter().any(|needed| !model.capabilities.contains(needed));
    let too_small = criteria.min_context_length.is_some_and(|min| model.window().unwrap_or(0) < min.get());
    let too_expensive = criteria.max_input_price.zip(model.input_price).is_some_and(|(max, price)| price > max);
    [
        lacks_capability.then_some(RefusalReason::CapabilityMissing),
        (!allows(&criteria.adapters, &candidate.provider.adapter)).then_some(RefusalReason::AdapterNotAllowed),
        too_small.then_some(RefusalReason::ContextTooSmall),
        too_expensive.then_some(RefusalReason::CostAboveLimit),
    ]
    .into_iter()
    .flatten()
}
