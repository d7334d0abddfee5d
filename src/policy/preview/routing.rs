//! Finds the changes in which model serves a call.

use std::cell::LazyCell;

use foldhash::HashSet;
use itertools::Itertools;
use serde::Serialize;
use strum::VariantArray;
use utoipa::ToSchema;

use super::{
    budgets::cost_limited,
    sides::{Difference, Pair, Sides},
};
use crate::{
    base::{
        values::{Money, Name},
        vocabulary::{Operation, TrustZone},
    },
    policy::{
        Policy,
        budgets::Tariff,
        catalogue::{Configuration, Model},
        routing::{Demand, NoModel},
    },
};

/// A change of the model that serves one operation of a configuration.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct RoutingChange {
    pub configuration: Name,
    pub operation: Operation,
    /// True if the entry is about calls that offer tools. Those are listed only where calls without tools do not widen.
    with_tools: bool,
    /// The fallback that `before` and `after` describe. Null if they describe the configuration itself.
    fallback: Option<Name>,
    before: Option<Route>,
    after: Option<Route>,
    /// The calls recorded for this configuration and operation in the period.
    calls: i64,
    input_tokens: i64,
    output_tokens: i64,
    #[serde(skip)]
    widens: bool,
}

/// The model that serves a call, either before or after the change.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Route {
    model: Option<Name>,
    provider: Option<Name>,
    model_id: Option<Name>,
    zone: Option<TrustZone>,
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
        self.widens
    }
}

/// The model that one of the two policies selects for a call.
#[derive(Clone, Copy)]
struct Selection<'a> {
    model: Result<&'a Model, NoModel>,
    zone: Option<TrustZone>,
    tariff: Option<Tariff>,
}

impl<'a> Selection<'a> {
    fn of(policy: &'a Policy, configuration: &'a Configuration, operation: Operation, with_tools: bool) -> Self {
        let model = policy.select_model(configuration, Demand { with_tools, ..operation.into() });
        let tariff = model.ok().map(|model| policy.catalogue.tariff(model, operation));
        let provider = model.ok().and_then(|model| policy.catalogue.providers.get(&model.provider));
        Self { model, zone: provider.map(|provider| provider.trust_zone), tariff }
    }

    fn target(self) -> Result<[&'a Name; 3], NoModel> {
        self.model.map(|model| [&model.id, &model.provider, &model.model_id])
    }

    /// Returns whether the call newly has a model, goes to a less trusted zone, or is treated differently by a cost
    /// limit.
    fn is_wider_than(self, before: Self, is_cost_limited: bool) -> bool {
        let is_treated_differently =
            self.tariff != before.tariff && (self.tariff.is_some() || before.tariff == Some(Tariff::Unpriced));
        self.zone > before.zone || (is_cost_limited && is_treated_differently)
    }

    fn route(self) -> Route {
        let model = self.model.ok();
        Route {
            model: model.map(|model| model.id.clone()),
            provider: model.map(|model| model.provider.clone()),
            model_id: model.map(|model| model.model_id.clone()),
            zone: self.zone,
            reason: self.model.err(),
            cost: None,
            priced_by: model.cloned(),
        }
    }
}

impl<'a> Sides<'a> {
    pub(super) fn routing(self, affected: &HashSet<&Name>) -> impl Iterator<Item = RoutingChange> + 'a {
        let (limited, demotes) = (cost_limited(self.after), self.admins().any(|change| !change.widens()));
        // Someone who is no longer an admin can also lose a tool whose verdicts stay the same.
        let tools = self.before.catalogue.tools.keys().filter(|id| demotes || affected.contains(id)).collect_vec();
        self.configurations().flat_map(move |(id, old, new)| {
            let change =
                |(member, old, new): Pair<'a, Configuration>, operation: Operation, [offered, offers]: [bool; 2]| {
                    let before = old.map(|it| Selection::of(self.before, it, operation, offered));
                    let after = new.map(|it| Selection::of(self.after, it, operation, offers));
                    (before.map(Selection::target) != after.map(Selection::target)).then(|| RoutingChange {
                        configuration: id.clone(),
                        operation,
                        with_tools: offered,
                        fallback: (member != id).then(|| member.clone()),
                        before: before.map(Selection::route),
                        after: after.map(Selection::route),
                        calls: 0,
                        input_tokens: 0,
                        output_tokens: 0,
                        widens: before
                            .zip(after)
                            .is_some_and(|(before, after)| after.is_wider_than(before, limited.contains(member))),
                    })
                };
            let fallbacks = new.into_iter().flat_map(|it| self.after.catalogue.fallbacks(it));
            let fallbacks = fallbacks.map(|it| (&it.id, self.before.catalogue.configuration(&it.id).ok(), Some(it)));
            let chain = [(id, old, new)].into_iter().chain(fallbacks).collect_vec();
            let loses_a_tool =
                LazyCell::new(|| old.zip(new).is_some_and(|(old, new)| self.removes_one_of(&tools, old, new, demotes)));

            let changes = Operation::VARIANTS.iter().flat_map(|&operation| {
                let plain = change((id, old, new), operation, [false, false]);
                let with_tools = match plain.as_ref().is_some_and(Difference::widens) {
                    true => None,
                    false => {
                        // Without a capability of its own, an operation with tools is routed as `tools` is.
                        let kept = operation.capability().and_then(|_| change((id, old, new), operation, [true, true]));
                        // A send whose last tool is taken out no longer needs models that can call tools.
                        let freed = || {
                            chain
                                .iter()
                                .filter_map(|&member| change(member, operation, [true, false]))
                                .find(Difference::widens)
                        };
                        kept.filter(Difference::widens).or_else(|| freed().filter(|_| *loses_a_tool))
                    }
                };
                plain.into_iter().chain(with_tools)
            });
            changes.collect_vec()
        })
    }
}
