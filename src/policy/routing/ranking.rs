//! Scores the eligible candidates and puts them in order.

use std::cmp::Ordering;

use itertools::{Either, Itertools};
use serde::Serialize;
use strum::VariantArray;
use utoipa::ToSchema;

use super::{Demand, HealthInputs, NoModel, RefusalReason, Signal, signals::cost_signal};
use crate::{
    base::vocabulary::{Enforcement, PolicyMode, vocabulary},
    policy::{
        Policy,
        catalogue::{Candidate, Configuration, Criteria, Model, unmet_criteria},
    },
};

vocabulary! {
    /// The keys that order two models. The first key on which they differ decides.
    OrderedBy { ProviderDown, Priority, Score, Price, Default, Sorting, Id }
}

/// The signals of one model, each from 0 to 1, where higher is better. Null means that there is no data, and never
/// zero.
#[derive(Debug, Clone, Copy, Default, Serialize, ToSchema)]
pub struct SignalValues {
    quality: Option<f64>,
    health: Option<f64>,
    cost: Option<f64>,
}

impl SignalValues {
    fn get(&self, signal: Signal) -> Option<f64> {
        [self.quality, self.health, self.cost][signal as usize]
    }
}

pub(super) struct Scored<'a> {
    pub candidate: &'a Candidate,
    pub signals: SignalValues,
    pub score: f64,
}

pub(super) struct Ranking<'a> {
    /// The eligible candidates, best first.
    pub eligible: Vec<Scored<'a>>,
    /// The other candidates in the order of their ids, each with the first reason for refusing it.
    pub refused: Vec<(&'a Candidate, RefusalReason)>,
}

pub(super) struct Ranker<'a> {
    policy: &'a Policy,
    pub criteria: &'a Criteria,
    pub demand: Demand,
    pub mode: PolicyMode,
}

impl<'a> Ranker<'a> {
    /// Returns `None` for a configuration with a fixed model.
    pub fn new(policy: &'a Policy, configuration: &'a Configuration, demand: Demand, mode: PolicyMode) -> Option<Self> {
        Some(Self { policy, criteria: configuration.criteria.as_ref()?, demand, mode })
    }

    pub fn rank(&self) -> Ranking<'a> {
        let (mut eligible, refused): (Vec<_>, _) =
            self.policy.catalogue.candidates().iter().partition_map(|candidate| {
                match self.refusals(candidate).next() {
                    None => Either::Left(self.score(candidate)),
                    Some(reason) => Either::Right((candidate, reason)),
                }
            });
        eligible.sort_unstable_by(|a, b| self.compare(a, b).0);
        Ranking { eligible, refused }
    }

    /// Returns the model that [`Self::rank`] would put first. The candidates in `matching` meet the criteria and are
    /// sorted by tier, so only the first tier with an eligible one needs scoring.
    pub fn best(&self, matching: impl Iterator<Item = &'a Candidate>) -> Option<&'a Model> {
        let mut eligible = matching.filter(|candidate| !self.refuses_operation(candidate)).peekable();
        let tier = eligible.peek()?.tier();
        let first_tier = eligible.take_while(|candidate| candidate.tier() == tier);
        let best = first_tier.map(|candidate| self.score(candidate)).min_by(|a, b| self.compare(a, b).0)?;
        Some(&best.candidate.model)
    }

    pub fn why_empty(&self) -> NoModel {
        if self.policy.catalogue.candidates().is_empty() { NoModel::NoCandidates } else { NoModel::AllRefused }
    }

    pub fn refusals(&self, candidate: &Candidate) -> impl Iterator<Item = RefusalReason> + use<> {
        let operation = self.refuses_operation(candidate).then_some(RefusalReason::OperationCapabilityMissing);
        unmet_criteria(self.criteria, candidate).chain(operation)
    }

    fn refuses_operation(&self, candidate: &Candidate) -> bool {
        self.policy.settings.operation_enforcement == Enforcement::Enforce && self.demand.is_unmet_by(&candidate.model)
    }

    fn score(&self, candidate: &'a Candidate) -> Scored<'a> {
        let signals = self.collect(candidate);
        let (sum, weights) = (Signal::VARIANTS.iter())
            .filter_map(|signal| Some((signals.get(*signal)?, signal.weight(self.mode))))
            .fold((0.0, 0.0), |(sum, weights), (value, weight)| (sum + value * weight, weights + weight));
        // The score is rounded, so that floating-point noise cannot break a tie.
        let score = if weights > 0.0 { (sum / weights * 1e12).round() / 1e12 } else { 0.5 };
        Scored { candidate, signals, score }
    }

    fn collect(&self, candidate: &Candidate) -> SignalValues {
        if self.mode == PolicyMode::ProviderPriority {
            return SignalValues::default();
        }
        let measured = &self.policy.signals;
        let cost_counts = self.mode == PolicyMode::Economy || self.criteria.prefer_lowest_cost;
        SignalValues {
            quality: measured.quality.get(&candidate.model.model_id).copied(),
            health: measured.health.get(&candidate.provider.id).and_then(HealthInputs::health),
            cost: candidate.price.filter(|_| cost_counts).map(cost_signal),
        }
    }

    /// Returns which of the two comes first, and the key that decided it.
    pub fn compare(&self, a: &Scored, b: &Scored) -> (Ordering, OrderedBy) {
        let (x, y) = (a.candidate, b.candidate);
        let price = |candidate: &Candidate| candidate.price.unwrap_or(f64::INFINITY);
        let order_by = |key| match key {
            OrderedBy::ProviderDown => x.provider.down.cmp(&y.provider.down),
            OrderedBy::Priority => y.provider.priority.cmp(&x.provider.priority),
            OrderedBy::Score => b.score.total_cmp(&a.score),
            OrderedBy::Price if self.criteria.prefer_lowest_cost => price(x).total_cmp(&price(y)),
            OrderedBy::Price => Ordering::Equal,
            OrderedBy::Default => y.model.default.cmp(&x.model.default),
            OrderedBy::Sorting => x.model.sorting.cmp(&y.model.sorting),
            OrderedBy::Id => x.model.id.cmp(&y.model.id),
        };
        let mut orders = OrderedBy::VARIANTS.iter().map(|&key| (order_by(key), key));
        orders.find(|(order, _)| order.is_ne()).unwrap_or((Ordering::Equal, OrderedBy::Id))
    }

    /// Returns the signals that have weight, and that have data for a candidate which is not alone in its tier.
    pub fn signals_used(&self, ranked: &[Scored]) -> Vec<Signal> {
        let tiers = || ranked.chunk_by(|a, b| a.candidate.tier() == b.candidate.tier());
        let has_data =
            |signal| tiers().filter(|tier| tier.len() > 1).flatten().any(|c| c.signals.get(signal).is_some());
        Signal::VARIANTS.iter().copied().filter(|&signal| signal.weight(self.mode) > 0.0 && has_data(signal)).collect()
    }
}
