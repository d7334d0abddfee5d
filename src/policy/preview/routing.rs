//! Differences in the model that serves.

use serde::Serialize;
use strum::VariantArray;
use utoipa::ToSchema;

use super::{Difference, Sides};
use crate::policy::{
    Policy,
    catalogue::{Configuration, Model},
    routing::{Demand, NoModel},
    values::{Money, Name},
    vocabulary::Operation,
};

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct RoutingChange {
    pub configuration: Name,
    pub operation: Operation,
    /// True for a call that offers tools, and newly has a model.
    with_tools: bool,
    before: Option<Route>,
    after: Option<Route>,
    /// The calls recorded for this configuration and operation in the period.
    calls: i64,
    input_tokens: i64,
    output_tokens: i64,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Route {
    model: Option<Name>,
    provider: Option<Name>,
    model_id: Option<Name>,
    /// Why there is no model.
    reason: Option<NoModel>,
    /// What the recorded tokens would have cost on this model; null where it is unpriced.
    cost: Option<Money>,
    #[serde(skip)]
    priced_by: Option<Model>,
}

impl RoutingChange {
    pub fn record_traffic(&mut self, calls: i64, input_tokens: i64, output_tokens: i64) {
        (self.calls, self.input_tokens, self.output_tokens) = (calls, input_tokens, output_tokens);
        for route in [&mut self.before, &mut self.after].into_iter().flatten() {
            route.cost = route.priced_by.as_ref().and_then(|model| model.cost_of(input_tokens, output_tokens));
        }
    }
}

impl Difference for RoutingChange {
    fn widens(&self) -> bool {
        let serves = |side: &Option<Route>| side.as_ref().map(|route| route.model.is_some());
        serves(&self.before) == Some(false) && serves(&self.after) == Some(true)
    }
}

type Selection<'a> = Option<Result<&'a Model, NoModel>>;

fn select<'a>(policy: &'a Policy, configuration: Option<&'a Configuration>, demand: Demand) -> Selection<'a> {
    configuration.map(|configuration| policy.select_model(configuration, demand))
}

fn route(selection: Result<&Model, NoModel>) -> Route {
    let model = selection.ok();
    Route {
        model: model.map(|model| model.id.clone()),
        provider: model.map(|model| model.provider.clone()),
        model_id: model.map(|model| model.model_id.clone()),
        reason: selection.err(),
        cost: None,
        priced_by: model.cloned(),
    }
}

impl<'a> Sides<'a> {
    pub(super) fn routing(self) -> impl Iterator<Item = RoutingChange> + 'a {
        let target =
            |side: Selection<'a>| side.map(|found| found.map(|model| (&model.id, &model.provider, &model.model_id)));
        self.configurations().flat_map(move |(id, old, new)| {
            let change = move |operation: Operation, with_tools| {
                let demand = Demand { with_tools, ..operation.into() };
                let (before, after) = (select(self.before, old, demand), select(self.after, new, demand));
                (target(before) != target(after)).then(|| RoutingChange {
                    configuration: id.clone(),
                    operation,
                    with_tools,
                    before: before.map(route),
                    after: after.map(route),
                    calls: 0,
                    input_tokens: 0,
                    output_tokens: 0,
                })
            };
            Operation::VARIANTS.iter().flat_map(move |&operation| {
                let plain = change(operation, false);
                // Without a capability of its own, an operation with tools is routed as `tools` is.
                let is_hidden = |it: &RoutingChange| it.widens() && !plain.as_ref().is_some_and(Difference::widens);
                let with_tools = operation.capability().and_then(|_| change(operation, true)).filter(is_hidden);
                plain.into_iter().chain(with_tools)
            })
        })
    }
}
