//! Selects the model for a call, and summarises that choice for the call's record.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    eligibility::{Demand, NoModel},
    ranking::Ranker,
    signals::Signal,
};
use crate::{
    base::{input::list, values::Count, vocabulary::PolicyMode},
    policy::{
        Policy,
        catalogue::{Configuration, Model, RefusalReason},
    },
};

/// The summary of a routing decision that is stored with its call.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct RoutingSummary {
    pub policy_mode: PolicyMode,
    /// How many models were considered, the refused ones included.
    pub candidates: Count,
    #[serde(default, deserialize_with = "sorted_set")]
    pub signals_used: Vec<Signal>,
    #[serde(default, deserialize_with = "sorted_set")]
    pub refusal_reasons: Vec<RefusalReason>,
}

fn sorted_set<'de, D: serde::Deserializer<'de>, T: Deserialize<'de> + Ord>(source: D) -> Result<Vec<T>, D::Error> {
    Ok(Vec::from_iter(BTreeSet::from_iter(list(source)?)))
}

impl Policy {
    pub fn select_model<'a>(&'a self, configuration: &'a Configuration, demand: Demand) -> Result<&'a Model, NoModel> {
        let catalogue = &self.catalogue;
        if let Some(ranker) = Ranker::new(self, configuration, demand, self.settings.policy_mode) {
            return ranker.best(catalogue.matching(configuration)).ok_or_else(|| ranker.why_empty());
        }
        let model = configuration.model.as_ref().and_then(|id| catalogue.models.get(id));
        match model.and_then(|model| Some((model, catalogue.providers.get(&model.provider)?))) {
            Some((model, provider)) if model.active && provider.active => {
                if provider.down {
                    Err(NoModel::ProviderDown)
                } else {
                    Ok(model)
                }
            }
            _ => Err(NoModel::ModelInactive),
        }
    }

    /// Returns `None` for a configuration with a fixed model, because nothing is decided for it.
    pub fn routing_summary(&self, configuration: &Configuration, demand: Demand) -> Option<RoutingSummary> {
        let ranker = Ranker::new(self, configuration, demand, self.settings.policy_mode)?;
        let ranking = ranker.rank();
        let reasons = ranking.refused.iter().map(|(_, reason)| *reason);
        Some(RoutingSummary {
            policy_mode: ranker.mode,
            candidates: Count::saturating(self.catalogue.candidates().len()),
            signals_used: ranker.signals_used(&ranking.eligible),
            refusal_reasons: Vec::from_iter(BTreeSet::from_iter(reasons)),
        })
    }
}
