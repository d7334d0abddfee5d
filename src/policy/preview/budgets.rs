//! Finds the changes in what may be spent, and in what counts as spent.

use foldhash::HashSet;
use itertools::Itertools;
use serde::Serialize;
use utoipa::ToSchema;

use super::sides::{Difference, Sides, paired};
use crate::{
    base::{
        values::{Money, Name},
        vocabulary::Operation,
    },
    policy::{
        Policy,
        budgets::{EVERYONE, Tariff},
        catalogue::{Budget, Configuration, Model},
        prices::PriceTier,
        spending::Spender,
    },
};

/// A change of a budget, where null means that there is none. A user's budget is their own, or else what their groups
/// give them.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct BudgetChange {
    scope: Spender,
    id: Name,
    /// True for the `memberBudget` of `everyone`, which also applies to actors who are not in the catalogue.
    per_member: bool,
    before: Option<Budget>,
    after: Option<Budget>,
}

impl Difference for BudgetChange {
    fn widens(&self) -> bool {
        let limits = |side: &Option<Budget>| side.unwrap_or_default().limits().map(|(.., limit)| limit);
        let mut pairs = limits(&self.before).into_iter().zip(limits(&self.after));
        pairs.any(|(before, after)| before.is_some_and(|before| after.is_none_or(|after| after > before)))
    }
}

/// A change of a model's prices.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct PriceChange {
    model: Name,
    before: Prices,
    after: Prices,
    /// Whether a cost limit counts calls to this model.
    under_cost_budget: bool,
    #[serde(skip)]
    loosens: bool,
}

/// A model's prices, in USD per million tokens.
#[derive(PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Prices {
    input_price: Option<Money>,
    output_price: Option<Money>,
    cache_read_price: Option<Money>,
    cache_write_price: Option<Money>,
    tiers: Vec<PriceTier>,
    tariff: Tariff,
}

impl Prices {
    fn of(policy: &Policy, model: &Model) -> Self {
        let tariff = policy.catalogue.tariff(model, Operation::Chat);
        let &Model { input_price, output_price, cache_read_price, cache_write_price, ref tiers, .. } = model;
        Self { input_price, output_price, cache_read_price, cache_write_price, tiers: tiers.clone(), tariff }
    }
}

impl Difference for PriceChange {
    fn widens(&self) -> bool {
        self.under_cost_budget && (self.loosens || self.before.tariff != self.after.tariff)
    }
}

fn limits_cost(budget: &Option<Box<Budget>>) -> bool {
    budget.as_ref().is_some_and(|budget| budget.limits_cost())
}

/// Returns the configurations whose calls a cost limit may count, and their fallbacks.
pub(super) fn cost_limited(policy: &Policy) -> HashSet<&Name> {
    let catalogue = &policy.catalogue;
    let limits_a_user = catalogue.users.values().any(|user| limits_cost(&user.budget))
        || catalogue.groups.values().any(|group| limits_cost(&group.budget) || limits_cost(&group.member_budget));
    let limited = catalogue.configurations.values().filter(|it| limits_a_user || limits_cost(&it.budget));
    limited.flat_map(|it| it.fallbacks.iter().chain([&it.id])).collect()
}

fn can_serve<'a>(policy: &'a Policy, configuration: &'a Configuration) -> impl Iterator<Item = &'a Name> {
    let matching = policy.catalogue.matching(configuration).map(|candidate| &candidate.model.id);
    matching.chain(&configuration.model)
}

impl<'a> Sides<'a> {
    pub(super) fn budgets(self) -> impl Iterator<Item = BudgetChange> + 'a {
        let (old, new) = (&self.before.catalogue, &self.after.catalogue);
        let configurations =
            self.configurations().filter_map(|(id, old, new)| old.and(new).and(Some((Spender::Configuration, id))));
        let groups = paired(&old.groups, &new.groups).map(|(id, ..)| (Spender::Group, id));
        let users =
            self.users().filter(|(.., new)| new.is_none_or(|user| user.active)).map(|(id, ..)| (Spender::Actor, id));
        let of_accounts = configurations.chain(groups).chain(users).map(|(scope, id)| {
            let (before, after) = (old.budget_of(scope, id), new.budget_of(scope, id));
            BudgetChange { scope, id: id.clone(), per_member: false, before, after }
        });
        let [before, after] = [old, new].map(|side| side.group(&EVERYONE)?.member_budget.as_deref().copied());
        let default = BudgetChange { scope: Spender::Group, id: EVERYONE.clone(), per_member: true, before, after };
        [default].into_iter().chain(of_accounts).filter(|change| change.before != change.after)
    }

    pub(super) fn has_budgets(self) -> bool {
        let catalogue = &self.after.catalogue;
        catalogue.configurations.values().any(|it| it.budget.is_some())
            || catalogue.users.values().any(|it| it.budget.is_some())
            || catalogue.groups.values().any(|it| it.budget.is_some() || it.member_budget.is_some())
    }

    pub(super) fn prices(self) -> Vec<PriceChange> {
        let models = paired(&self.before.catalogue.models, &self.after.catalogue.models);
        let prices = models.filter_map(|(_, old, new)| {
            Some((old?, new?, Prices::of(self.before, old?), Prices::of(self.after, new?)))
        });
        let changed = prices.filter(|(.., before, after)| before != after).collect_vec();
        if changed.is_empty() {
            return Vec::new();
        }
        let limited = cost_limited(self.after).into_iter().filter_map(|id| self.after.catalogue.configuration(id).ok());
        let counted: HashSet<_> = limited.flat_map(|it| can_serve(self.after, it)).collect();
        let change = |(old, new, before, after): (&Model, &Model, _, _)| PriceChange {
            model: new.id.clone(),
            before,
            after,
            under_cost_budget: counted.contains(&new.id),
            // A new price lifts `modelUnpriced`, and a lost one may make the model free.
            loosens: old.prices_beside(new).any(|(was, is)| is < was || is.is_some() != was.is_some()),
        };
        changed.into_iter().map(change).collect()
    }
}
