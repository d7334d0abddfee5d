//! Works out which budgets apply to a call, and how much of each limit is used.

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
    /// Returns all six limits, with `None` for those that are not set.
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

    /// Returns a budget in which each limit is the highest that one of `budgets` sets, or else the limit of `default`.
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
    /// How a cost limit treats calls to a model: `free` ones are always allowed, `priced` ones are counted, and
    /// `unpriced` ones are refused.
    Tariff { Free, Priced, Unpriced }
}

/// The group that every named actor belongs to.
pub static EVERYONE: Name = Name::constant("everyone");

/// A budget with the account that it limits.
pub type ApplicableBudget<'a> = (Spender, &'a Name, Budget);

impl Catalogue {
    /// Returns the groups in the actor's user record, followed by `everyone`.
    pub fn groups_of<'a>(&'a self, actor: &Name) -> impl Iterator<Item = &'a Name> + Clone + use<'a> {
        let own = self.users.get(actor).map_or(&[][..], |user| &user.groups);
        own.iter().filter(|group| **group != EVERYONE).chain([&EVERYONE])
    }

    /// Returns every account that a call is charged to, whether or not it has a budget.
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

    /// Returns the account's budget, or `None` if it has no limit at all.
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

    /// Returns the budgets that apply to a call: the actor's, then their groups', then the configuration's.
    pub fn budgets_for<'a>(
        &'a self,
        configuration: Option<&'a Name>,
        actor: Option<&'a Name>,
    ) -> Vec<ApplicableBudget<'a>> {
        let applying = |(spender, id)| Some((spender, id, self.budget_of(spender, id)?));
        if self.groups.is_empty() {
            let own = [actor.map(|id| (Spender::Actor, id)), configuration.map(|id| (Spender::Configuration, id))];
            return own.into_iter().flatten().filter_map(applying).collect();
        }
        self.accounts_of(configuration, actor).into_iter().filter_map(applying).collect()
    }

    /// Returns whether a send decision may have reserved budget for this call. A call with an actor but no
    /// configuration could have used any configuration.
    pub fn may_have_budget(&self, configuration: Option<&Name>, actor: Option<&Name>) -> bool {
        (configuration.is_none() && actor.is_some()) || !self.budgets_for(configuration, actor).is_empty()
    }

    /// Returns the cost that counts against a cost limit. An unpriced model is free in a local or private zone, and has
    /// an unknown cost anywhere else.
    pub fn budgeted_cost(&self, model: &Model, input_tokens: i64, output_tokens: i64) -> Option<Money> {
        let is_self_hosted =
            || self.providers.get(&model.provider).is_some_and(|it| it.trust_zone <= TrustZone::PrivateHosted);
        model.cost_of(input_tokens, output_tokens).or_else(|| is_self_hosted().then(Money::default))
    }

    /// Classifies the model by the cost of a million tokens, so that a request with no tokens cannot make it look free.
    pub fn tariff(&self, model: &Model, operation: Operation) -> Tariff {
        match self.budgeted_cost(model, 1_000_000, if operation.has_output_tokens() { 1_000_000 } else { 0 }) {
            None => Tariff::Unpriced,
            Some(cost) if cost.0.is_zero() => Tariff::Free,
            Some(_) => Tariff::Priced,
        }
    }

    /// Returns the accounts that have a catalogue record, whether or not they have a budget.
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
    /// The id of the actor, group or configuration that the budget belongs to.
    pub id: Name,
    pub measure: Measure,
    pub period: BudgetPeriod,
    pub limit: f64,
}

/// One limit of a budget, with how much of it is used in the current period.
#[derive(Debug, Clone, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct BudgetLimit {
    pub scope: Spender,
    /// The id of the actor, group or configuration that the budget belongs to.
    pub id: Name,
    pub measure: Measure,
    pub period: BudgetPeriod,
    #[schema(value_type = f64)]
    pub limit: Money,
    #[schema(value_type = f64)]
    pub used: Money,
    /// The amount that is reserved by sends whose calls have not been reported yet.
    #[schema(value_type = f64)]
    pub reserved: Money,
    /// The number of calls in the period whose cost is unknown, and is therefore missing from `used`.
    pub unpriced_calls: i64,
    /// In a gate's answer, whether the limit refuses this call. Elsewhere, whether nothing is left of the limit.
    pub exceeded: bool,
    /// The time at which the current period ends.
    pub resets_at: DateTime<Utc>,
}

/// A warning is raised once this percentage of a limit is used or reserved.
const WARNING_PERCENT: i64 = 80;

vocabulary! {
    /// How much of a limit is used or reserved: 80% for `warning`, and all of it for `exhausted`.
    Threshold { Warning, Exhausted }
}

impl BudgetLimit {
    /// Returns the state of each limit that the budget sets.
    pub fn all_of(
        (scope, id, budget): ApplicableBudget,
        balance: Balance,
        calendar: Calendar,
    ) -> impl Iterator<Item = Self> {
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

    /// Returns the share of the limit that is used or reserved. It is 1 at the limit, and can exceed 1.
    pub fn fullness(&self) -> f64 {
        if self.limit.0.is_zero() { 1.0 } else { (self.used + self.reserved).to_f64() / self.limit.to_f64() }
    }

    /// Returns the thresholds that are reached once `more` is spent too.
    pub fn thresholds(&self, more: Usage) -> impl Iterator<Item = Threshold> + use<> {
        let (taken, limit) = ((self.used + self.reserved).0 + self.measure.of(more), self.limit.0);
        let warning =
            (taken * Decimal::from(100) >= limit * Decimal::from(WARNING_PERCENT)).then_some(Threshold::Warning);
        warning.into_iter().chain((taken >= limit).then_some(Threshold::Exhausted))
    }

    /// Returns the limit without its usage.
    pub fn without_usage(&self) -> Limit {
        Limit {
            scope: self.scope,
            id: self.id.clone(),
            measure: self.measure,
            period: self.period,
            limit: self.limit.to_f64(),
        }
    }
}
