//! The routing gate checks that there is a model to serve the call.

use serde::Serialize;
use utoipa::ToSchema;

use crate::{
    base::values::Name,
    policy::{
        catalogue::Model,
        gates::{
            check::{Check, GateInput},
            finding::EventKind,
            outcome::Gate,
        },
        routing::NoModel,
    },
};

/// The answer of the gate that checks whether a model can serve the call.
#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct RoutingGate<'a> {
    #[serde(flatten)]
    pub gate: Gate,
    /// The id of the model that serves the call. Null if there is none.
    pub model: Option<&'a Name>,
    /// The fallback that serves because the provider of the configuration's own model is down.
    pub via_fallback: Option<&'a Name>,
    #[serde(skip)]
    pub selected: Option<&'a Model>,
}

impl<'a> Check<'a> for RoutingGate<'a> {
    const EVENT: EventKind = EventKind::CallBlocked;

    fn gate(&self) -> &Gate {
        &self.gate
    }

    fn evaluate(&GateInput { scope, demand, .. }: &GateInput<'_, 'a>) -> Self {
        let serving = scope.serving(demand);
        let gate = match serving {
            Ok((Model { id, provider, .. }, None)) => {
                Gate::permitted(format!("Model `{id}` of provider `{provider}` serves the call."))
            }
            Ok((Model { id, provider, .. }, Some(fallback))) => {
                let message = format!(
                    "The configuration's provider is down, so fallback `{fallback}` serves the call with model \
                     `{id}` of provider `{provider}`."
                );
                Gate::permitted(message).for_this_actor()
            }
            Err(cause) => {
                let gate = Gate::refused(cause.into(), remedy(cause));
                Gate { actor_scoped: cause == NoModel::ProviderDown, ..gate }
            }
        };
        let (selected, via_fallback) = serving.ok().unzip();
        Self { gate, model: selected.map(|model| &model.id), via_fallback: via_fallback.flatten(), selected }
    }
}

fn remedy(cause: NoModel) -> &'static str {
    match cause {
        NoModel::NoCandidates => "The catalogue has no active model of an active provider; add or activate one.",
        NoModel::AllRefused => {
            "No model meets the criteria and the operation; GET /v1/routing/explanation says why for each."
        }
        NoModel::ModelInactive => {
            "The configuration's model or its provider is inactive; activate it or name another model."
        }
        NoModel::ProviderDown => {
            "The provider of the configuration's model is down, and no fallback can serve; add one, or wait."
        }
    }
}
