//! Which budgets apply to whom, and where each of their limits stands.

use chrono::{DateTime, Utc};
use itertools::Itertools;
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    catalogue::{Budget, Catalogue, Model},
    spending::{Balance, BudgetPeriod, Calendar, Spender, Usage},
};
use crate::base::{
    values::{Money, Name, Quantity},
    vocabulary::{Operation, TrustZone, vocabulary},
};

vocabulary! {
    /// What a limit counts. Cost is in USD.
    Measure { Requests, Tokens, Cost }
}

impl Measure {
    pub fn of(self, usage: Usage) -> Decimal {
        match self {
            Self::Requests => usage.requests.into(),
            Self::Tokens => usage.tokens.into(),
            Self::Cost => usage.cost.0,
        }
    }
}

impl Budget {
    /// All six limits, set or not.
    pub fn limits(&self) -> [(Measure, BudgetPeriod, Option<Decimal>); 6] {
        let count = |limit: Option<Quantity>| limit.map(|limit| limit.get().into());
        let money = |limit: Option<Money>| limit.map(|limit| limit.0);
        [
            (Measure::Requests, BudgetPeriod::Day, count(self.requests_per_day)),
            (Measure::Tokens, BudgetPeriod::Day, count(self.tokens_per_day)),
            (Measure::Cost, BudgetPeriod::Day, money(self.cost_per_day)),
            (Measure::Requests, BudgetPeriod::Month, count(self.requests_per_month)),
            (Measure::Tokens, BudgetPeriod::Month, count(self.tokens_per_month)),
            (Measure::Cost, BudgetPeriod::Month, money(self.cost_per_month)),
        ]
    }

    pub fn limits_cost(&self) -> bool {
        self.cost_per_day.or(self.cost_per_month).is_some()
    }

    /// For each limit, the highest that one of `budgets` sets, or else that of `default`.
    fn highest<'a>(budgets: impl Iterator<Item = &'a Self> + Clone, default: Self) -> Self {
        macro_rules! each {
            ($($limit:ident),+) => {
                Self { $($limit: budgets.clone().filter_map(|budget| budget.$limit).max().or(default.$limit)),+ }
            };
        }
        each!(requests_per_day, tokens_per_day, cost_per_day, requests_per_month, tokens_per_month, cost_per_month)
    }
}

vocabulary! {
    /// How a cost limit treats a model: it lets it pass, counts it, or refuses it.
    Tariff { Free, Priced, Unpriced }
}

/// Holds every named actor.
pub static EVERYONE: Name = Name::constant("everyone");

/// A budget with the account that it limits.
pub type Applying<'a> = (Spender, &'a Name, Budget);

impl Catalogue {
    /// The groups of a named actor's user record, and `everyone`.
    pub fn groups_of<'a>(&'a self, actor: &Name) -> impl Iterator<Item = &'a Name> + Clone + use<'a> {
        let own = self.users.get(actor).map_or(&[][..], |user| &user.groups);
        own.iter().filter(|group| **group != EVERYONE).chain([&EVERYONE])
    }

    /// All that a call is charged to, with or without a budget.
    pub fn accounts_of<'a>(
        &'a self,
        configuration: Option<&'a Name>,
        actor: Option<&'a Name>,
    ) -> Vec<(Spender, &'a Name)> {
        let groups = actor
            .into_iter()
            .flat_map(|actor| self.groups_of(actor))
            .sorted()
            .dedup()
            .map(|group| (Spender::Group, group));
        let (actor, configuration) =
            (actor.map(|id| (Spender::Actor, id)), configuration.map(|id| (Spender::Configuration, id)));
        actor.into_iter().chain(groups).chain(configuration).collect()
    }

    /// `None` if it sets no limit.
    pub fn budget_of(&self, spender: Spender, id: &Name) -> Option<Budget> {
        let budget = match spender {
            Spender::Configuration => **self.configurations.get(id)?.budget.as_ref()?,
            Spender::Group => **self.group(id)?.budget.as_ref()?,
            Spender::Actor => match self.users.get(id).and_then(|user| user.budget.as_deref()) {
                Some(own) => *own,
                None if self.groups.is_empty() => return None,
                None => {
                    let for_members = |group: &Name| self.group(group)?.member_budget.as_deref();
                    let own_groups = self.groups_of(id).filter(|group| **group != EVERYONE).filter_map(for_members);
                    Budget::highest(own_groups, for_members(&EVERYONE).copied().unwrap_or_default())
                }
            },
        };
        (budget != Budget::default()).then_some(budget)
    }

    /// The actor's, their groups', then the configuration's.
    pub fn budgets_for<'a>(&'a self, configuration: Option<&'a Name>, actor: Option<&'a Name>) -> Vec<Applying<'a>> {
        let applying = |(spender, id)| Some((spender, id, self.budget_of(spender, id)?));
        if self.groups.is_empty() {
            let own = [actor.map(|id| (Spender::Actor, id)), configuration.map(|id| (Spender::Configuration, id))];
            return own.into_iter().flatten().filter_map(applying).collect();
        }
        self.accounts_of(configuration, actor).into_iter().filter_map(applying).collect()
    }

    /// Whether a send may have reserved for a call. One that names no configuration may have gone through any.
    pub fn may_have_budget(&self, configuration: Option<&Name>, actor: Option<&Name>) -> bool {
        (configuration.is_none() && actor.is_some()) || !self.budgets_for(configuration, actor).is_empty()
    }

    /// The cost as limits see it: an unpriced model is free on one's own machines, and unknown anywhere else.
    pub fn limited_cost(&self, model: &Model, input_tokens: i64, output_tokens: i64) -> Option<Money> {
        let is_own = || self.providers.get(&model.provider).is_some_and(|it| it.trust_zone <= TrustZone::PrivateHosted);
        model.cost_of(input_tokens, output_tokens).or_else(|| is_own().then(Money::default))
    }

    /// By the cost of many tokens, so that an empty question cannot make a model look free.
    pub fn tariff(&self, model: &Model, operation: Operation) -> Tariff {
        match self.limited_cost(model, 1_000_000, if operation.has_output_tokens() { 1_000_000 } else { 0 }) {
            None => Tariff::Unpriced,
            Some(cost) if cost.0.is_zero() => Tariff::Free,
            Some(_) => Tariff::Priced,
        }
    }

    /// The accounts that have a record, with or without a budget.
    pub fn known_accounts(&self) -> impl Iterator<Item = (Spender, &Name)> {
        let users = self.users.values().filter(|user| user.active).map(|user| (Spender::Actor, &user.id));
        let groups = self.groups.keys().map(|id| (Spender::Group, id));
        users.chain(groups).chain(self.configurations.keys().map(|id| (Spender::Configuration, id)))
    }
}

/// One limit of one budget.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Limit {
    pub scope: Spender,
    pub id: Name,
    pub measure: Measure,
    pub period: BudgetPeriod,
    pub limit: f64,
}

/// Where a limit stands.
#[derive(Debug, Clone, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct BudgetLimit {
    pub scope: Spender,
    pub id: Name,
    pub measure: Measure,
    pub period: BudgetPeriod,
    #[schema(value_type = f64)]
    pub limit: Money,
    #[schema(value_type = f64)]
    pub used: Money,
    /// Set aside by sends whose calls have not been reported yet.
    #[schema(value_type = f64)]
    pub reserved: Money,
    /// Calls in the period whose cost is unknown, and so not in `used`.
    pub unpriced_calls: i64,
    /// In a gate, whether the limit refuses this call; elsewhere, whether nothing is left.
    pub exceeded: bool,
    pub resets_at: DateTime<Utc>,
}

/// The percentage of a limit from which it is warned of.
const WARNING_PERCENT: i64 = 80;

vocabulary! {
    Threshold { Warning, Exhausted }
}

impl BudgetLimit {
    /// Each limit that the budget sets.
    pub fn all_of((scope, id, budget): Applying, balance: Balance, calendar: Calendar) -> impl Iterator<Item = Self> {
        budget.limits().into_iter().filter_map(move |(measure, period, limit)| {
            let usage = balance.used[period as usize];
            let (limit, used, reserved) = (limit?, measure.of(usage), measure.of(balance.reserved).max(Decimal::ZERO));
            Some(Self {
                scope,
                id: id.clone(),
                measure,
                period,
                limit: Money(limit),
                used: Money(used),
                reserved: Money(reserved),
                unpriced_calls: usage.unpriced_calls,
                exceeded: used + reserved >= limit,
                resets_at: calendar.span(period).end,
            })
        })
    }

    pub fn left(&self) -> Money {
        (self.limit - self.used - self.reserved).max(Money::default())
    }

    /// From 0 on; 1 is full.
    pub fn fullness(&self) -> f64 {
        if self.limit.0.is_zero() { 1.0 } else { (self.used + self.reserved).to_f64() / self.limit.to_f64() }
    }

    /// Those that are reached once `more` is spent too.
    pub fn thresholds(&self, more: Usage) -> impl Iterator<Item = Threshold> + use<> {
        let (taken, limit) = ((self.used + self.reserved).0 + self.measure.of(more), self.limit.0);
        let warning =
            (taken * Decimal::from(100) >= limit * Decimal::from(WARNING_PERCENT)).then_some(Threshold::Warning);
        warning.into_iter().chain((taken >= limit).then_some(Threshold::Exhausted))
    }

    pub fn named(&self) -> Limit {
        Limit {
            scope: self.scope,
            id: self.id.clone(),
            measure: self.measure,
            period: self.period,
            limit: self.limit.to_f64(),
        }
    }
}
