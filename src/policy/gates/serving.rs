//! Finds the models that a call can go to for this actor: the one that serves, and the fallbacks behind it.

use serde::Serialize;
use utoipa::ToSchema;

use super::{checks::access::refusal, outcome::Reason, scope::Scope};
use crate::{
    base::values::Name,
    policy::{
        catalogue::{Configuration, Model},
        routing::{Demand, NoModel},
    },
};

/// A fallback that cannot be used for this call, and the reason.
#[derive(Debug, Serialize, ToSchema)]
pub struct SkippedFallback<'a> {
    pub configuration: &'a Name,
    pub reason: Reason,
}

impl From<NoModel> for Reason {
    fn from(cause: NoModel) -> Self {
        match cause {
            NoModel::NoCandidates => Self::NoCandidates,
            NoModel::AllRefused => Self::AllRefused,
            NoModel::ModelInactive => Self::ModelInactive,
            NoModel::ProviderDown => Self::ProviderDown,
        }
    }
}

impl<'a> Scope<'a> {
    /// Returns each fallback in order, with its model or the reason why it cannot be used.
    pub(super) fn fallbacks(&self, demand: Demand) -> impl Iterator<Item = (&'a Name, Result<&'a Model, Reason>)> {
        let (policy, actor) = (self.policy, self.actor);
        let model_of = move |fallback: &'a Configuration| {
            refusal(actor, fallback, None).map_or(Ok(()), Err)?;
            Some(policy.select_model(fallback, demand)?)
                .filter(|model| !policy.catalogue.is_down(model))
                .ok_or(Reason::ProviderDown)
        };
        policy.catalogue.fallbacks(self.configuration).map(move |fallback| (&fallback.id, model_of(fallback)))
    }

    /// Returns the model that serves, and the fallback that it comes from if the configuration's own provider is down.
    pub(super) fn serving(&self, demand: Demand) -> Result<(&'a Model, Option<&'a Name>), NoModel> {
        match self.policy.select_model(self.configuration, demand) {
            Err(NoModel::ProviderDown) => self
                .fallbacks(demand)
                .find_map(|(id, model)| Some((model.ok()?, Some(id))))
                .ok_or(NoModel::ProviderDown),
            own => own.map(|model| (model, None)),
        }
    }
}
