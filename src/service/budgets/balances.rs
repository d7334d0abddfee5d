//! Reads balances: for the alerts, and for the reports on spending.

use chrono::NaiveDate;
use foldhash::HashSet;
use itertools::Itertools;

use crate::{
    base::values::Name,
    policy::{
        Policy,
        budgets::{Applying, BudgetLimit, Measure},
        spending::{Account, Balance, BudgetPeriod, Calendar, Spender},
    },
    service::{Result, Service, offload},
    store::{
        Connection,
        budgets::{self, Spent},
        db::{
            paging::{Keyed, Seek, Slice},
            record::now,
        },
    },
};

const ACCOUNTS_A_QUERY: usize = 2_000;

pub(crate) type Balances = Vec<(Account, Balance)>;

pub(crate) fn accounts(budgets: &[Applying]) -> Vec<Account> {
    budgets.iter().map(|&(spender, id, _)| (spender, id.clone())).collect()
}

pub(crate) fn calendar(policy: &Policy) -> Calendar {
    Calendar::at(now(), policy.settings.budget_time_zone)
}

pub(crate) async fn read_balances(
    connection: &mut Connection,
    policy: &Policy,
    accounts: Vec<Account>,
) -> Result<Balances> {
    let mut balances = Vec::new();
    for accounts in accounts.chunks(ACCOUNTS_A_QUERY) {
        balances.extend(budgets::balances(connection, accounts, calendar(policy), now()).await?);
    }
    Ok(accounts.into_iter().zip(balances).collect())
}

/// Where each limit of these accounts stands.
pub(crate) fn limits_of<'a>(
    policy: &'a Policy,
    balances: impl IntoIterator<Item = (Spender, &'a Name, Balance)> + 'a,
) -> impl Iterator<Item = BudgetLimit> + 'a {
    let calendar = calendar(policy);
    let limits = move |(spender, id, balance)| {
        Some(BudgetLimit::all_of((spender, id, policy.catalogue.budget_of(spender, id)?), balance, calendar))
    };
    balances.into_iter().filter_map(limits).flatten()
}

pub(crate) fn borrowed(balances: &Balances) -> impl Iterator<Item = (Spender, &Name, Balance)> {
    balances.iter().map(|((spender, id), balance)| (*spender, id, *balance))
}

/// Those of the `active` accounts, and of all others that the catalogue knows.
fn all_limits<'a>(policy: &'a Policy, active: &'a Balances) -> impl Iterator<Item = BudgetLimit> + 'a {
    let has_balance = HashSet::from_iter(borrowed(active).map(|(spender, id, _)| (spender, id)));
    let idle = policy.catalogue.known_accounts().filter(move |account| !has_balance.contains(account));
    limits_of(policy, borrowed(active).chain(idle.map(|(spender, id)| (spender, id, Balance::default()))))
}

impl Keyed for BudgetLimit {
    /// Positive floats have the order of their bits.
    type Key = (std::cmp::Reverse<u64>, Spender, Name, Measure, BudgetPeriod);

    fn key(&self) -> Self::Key {
        (std::cmp::Reverse(self.fullness().to_bits()), self.scope, self.id.clone(), self.measure, self.period)
    }
}

impl Service {
    /// The limits that a person's sends meet, whatever the configuration.
    pub(crate) async fn limits_for(&self, policy: &Policy, actor: Option<&Name>) -> Result<Vec<BudgetLimit>> {
        let accounts = accounts(&policy.catalogue.budgets_for(None, actor));
        if accounts.is_empty() {
            return Ok(Vec::new());
        }
        let balances = read_balances(&mut *self.facts.connection().await?, policy, accounts).await?;
        Ok(limits_of(policy, borrowed(&balances)).collect())
    }

    /// Of the accounts with a budget that have spent or reserved anything this month.
    async fn active_balances(&self, policy: &Policy) -> Result<Balances> {
        let connection = &mut self.reports.connection().await?;
        let mut active = budgets::active_accounts(connection, calendar(policy).month).await?;
        active.retain(|(spender, id)| policy.catalogue.budget_of(*spender, id).is_some());
        read_balances(connection, policy, active).await
    }

    /// Every limit in force, the fullest first. Actors whom the catalogue lacks appear once they have spent.
    pub async fn budgets(&self, page: Seek<<BudgetLimit as Keyed>::Key>) -> Result<Slice<BudgetLimit>> {
        let policy = self.policy();
        let balances = self.active_balances(&policy).await?;
        let rank = move || {
            let behind = all_limits(&policy, &balances)
                .map(|it| (it.key(), it))
                .filter(|(key, _)| Some(key) > page.after.as_ref());
            Slice::of(behind.k_smallest_by(page.limit + 1, |a, b| a.0.cmp(&b.0)).map(|(_, it)| it), page.limit)
        };
        Ok(offload(rank).await)
    }

    /// The limits that have nothing left under `after` but had under `before`, the fullest first.
    pub(crate) async fn newly_exhausted(&self, before: Policy, after: Policy) -> Result<Vec<BudgetLimit>> {
        let (earlier, later) = (self.active_balances(&before).await?, self.active_balances(&after).await?);
        let compare = move || {
            let name = |it: &BudgetLimit| (it.scope, it.id.clone(), it.measure, it.period);
            let known = HashSet::from_iter(all_limits(&before, &earlier).filter(|it| it.exceeded).map(|it| name(&it)));
            all_limits(&after, &later)
                .filter(|it| it.exceeded && !known.contains(&name(it)))
                .sorted_by_cached_key(Keyed::key)
                .collect()
        };
        Ok(offload(compare).await)
    }

    /// `month` is any day of it.
    pub async fn spend(
        &self,
        spender: Spender,
        month: Option<NaiveDate>,
        page: &Seek<(String, Name)>,
    ) -> Result<Slice<Spent>> {
        let policy = self.policy();
        let calendar =
            month.map_or_else(|| calendar(&policy), |day| Calendar::on(day, policy.settings.budget_time_zone));
        Ok(budgets::spend(&mut *self.reports.connection().await?, spender, calendar.month, page).await?)
    }
}
