//! The measurements of models and providers that routing uses. Each signal is from 0 to 1, and higher is better.

use chrono::TimeDelta;
use foldhash::HashMap;

use crate::base::{
    values::Name,
    vocabulary::{PolicyMode, vocabulary},
};

pub const HEALTH_WINDOW: TimeDelta = TimeDelta::minutes(15);
/// A mean latency of this or more gets the full penalty.
const MAX_PENALISED_LATENCY_MS: f64 = 5_000.0;

vocabulary! {
    /// A measurement that models can be ranked by.
    Signal { Quality, Health, Cost }
}

impl Signal {
    pub(super) fn weight(self, mode: PolicyMode) -> f64 {
        let weights = match mode {
            PolicyMode::ProviderPriority => [0.0, 0.0, 0.0],
            PolicyMode::Balanced => [0.4, 0.4, 0.2],
            PolicyMode::Quality => [0.7, 0.3, 0.0],
            PolicyMode::Economy => [0.1, 0.3, 0.6],
        };
        weights[self as usize]
    }
}

#[derive(Debug, Clone, Default)]
pub struct Signals {
    /// The quality of each model, by `modelId`.
    pub quality: HashMap<Name, f64>,
    /// The recent calls of each provider, by its id.
    pub health: HashMap<Name, HealthInputs>,
}

/// The totals of a provider's recent calls, without cache hits.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct HealthInputs {
    pub calls: i64,
    /// The number of successful calls that needed no fallback.
    pub own_successes: i64,
    /// The number of calls that needed no fallback. The latency of the others is partly another provider's.
    pub timed_calls: i64,
    pub latency_ms: i64,
}

impl HealthInputs {
    pub fn mean_latency_ms(&self) -> Option<f64> {
        (self.timed_calls > 0).then(|| self.latency_ms as f64 / self.timed_calls as f64)
    }

    pub fn health(&self) -> Option<f64> {
        let penalty = (self.mean_latency_ms().unwrap_or(0.0) / MAX_PENALISED_LATENCY_MS).min(1.0);
        (self.calls > 0).then(|| 0.8 * self.own_successes as f64 / self.calls as f64 + 0.2 * (1.0 - penalty))
    }
}

/// Returns 1 at $0.10 per million tokens and 0 at $100, falling by an equal step for each tenfold price.
pub(super) fn cost_signal(price: f64) -> f64 {
    (1.0 - (price / 0.1).log10() / 3.0).clamp(0.0, 1.0)
}
