//! Lists the limits in force, and what has been spent.

use chrono::{DateTime, NaiveDate, Utc};
use foldhash::HashSet;
use itertools::Itertools;

use super::{
    balances::{Balances, accounts, borrowed, calendar, limits_of, read_balances},
    state::Budgets,
};
use crate::{
    base::values::Name,
    domain::{
        budgets::Spent,
        paging::{Keyed, Seek, Slice},
    },
    policy::{
        Policy,
        budgets::{BudgetLimit, Measure},
        spending::{Balance, BudgetPeriod, Calendar, Spender},
    },
    service::{Result, offload},
    store::budgets,
};

/// Returns the limits of the `active` accounts, and of all other accounts that the catalogue knows.
fn all_limits<'a>(
    policy: &'a Policy,
    active: &'a Balances,
    now: DateTime<Utc>,
) -> impl Iterator<Item = BudgetLimit> + 'a {
    let has_balance = HashSet::from_iter(borrowed(active).map(|(spender, id, _)| (spender, id)));
    let idle = policy.catalogue.known_accounts().filter(move |account| !has_balance.contains(account));
    limits_of(policy, borrowed(active).chain(idle.map(|(spender, id)| (spender, id, Balance::default()))), now)
}

impl Keyed for BudgetLimit {
    /// The bits of a positive float sort in the same order as the float.
    type Key = (std::cmp::Reverse<u64>, Spender, Name, Measure, BudgetPeriod);

    fn key(&self) -> Self::Key {
        (std::cmp::Reverse(self.fullness().to_bits()), self.scope, self.id.clone(), self.measure, self.period)
    }
}

impl Budgets {
    /// Returns the limits that apply to a person's sends, whatever the configuration.
    pub(crate) async fn limits_for(&self, policy: &Policy, actor: Option<&Name>) -> Result<Vec<BudgetLimit>> {
        let accounts = accounts(&policy.catalogue.budgets_for(None, actor));
        if accounts.is_empty() {
            return Ok(Vec::new());
        }
        let balances = read_balances(&mut *self.facts.connection().await?, policy, accounts, self.clock.now()).await?;
        Ok(limits_of(policy, borrowed(&balances), self.clock.now()).collect())
    }

    /// Reads the balances of the accounts with a budget that have spent or reserved anything this month.
    async fn active_balances(&self, policy: &Policy) -> Result<Balances> {
        let connection = &mut self.reports.connection().await?;
        let mut active = budgets::active_accounts(connection, calendar(policy, self.clock.now()).month).await?;
        active.retain(|(spender, id)| policy.catalogue.budget_of(*spender, id).is_some());
        read_balances(connection, policy, active, self.clock.now()).await
    }

    /// Lists every limit in force, the fullest first. Actors whom the catalogue lacks appear once they have spent.
    pub async fn limits(&self, page: Seek<<BudgetLimit as Keyed>::Key>) -> Result<Slice<BudgetLimit>> {
        let policy = self.snapshot.policy();
        let balances = self.active_balances(&policy).await?;
        let now = self.clock.now();
        let rank = move || {
            let behind = all_limits(&policy, &balances, now)
                .map(|it| (it.key(), it))
                .filter(|(key, _)| Some(key) > page.after.as_ref());
            Slice::of(behind.k_smallest_by(page.limit + 1, |a, b| a.0.cmp(&b.0)).map(|(_, it)| it), page.limit)
        };
        Ok(offload(rank).await)
    }

    /// Lists the limits that are exhausted under the policy `after` but not under `before`, the fullest first.
    pub(crate) async fn newly_exhausted(&self, before: Policy, after: Policy) -> Result<Vec<BudgetLimit>> {
        let (earlier, later) = (self.active_balances(&before).await?, self.active_balances(&after).await?);
        let now = self.clock.now();
        let compare = move || {
            let name = |it: &BudgetLimit| (it.scope, it.id.clone(), it.measure, it.period);
            let known =
                HashSet::from_iter(all_limits(&before, &earlier, now).filter(|it| it.exceeded).map(|it| name(&it)));
            all_limits(&after, &later, now)
                .filter(|it| it.exceeded && !known.contains(&name(it)))
                .sorted_by_cached_key(Keyed::key)
                .collect()
        };
        Ok(offload(compare).await)
    }

    /// `month` may be any day of the month.
    pub async fn spend(
        &self,
        spender: Spender,
        month: Option<NaiveDate>,
        page: &Seek<(String, Name)>,
    ) -> Result<Slice<Spent>> {
        let policy = self.snapshot.policy();
        let calendar = month.map_or_else(
            || calendar(&policy, self.clock.now()),
            |day| Calendar::on(day, policy.settings.budget_time_zone),
        );
        Ok(budgets::spend(&mut *self.reports.connection().await?, spender, calendar.month, page).await?)
    }
}
