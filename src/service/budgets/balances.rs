//! Reads the balances of accounts, and compares them with their limits.

use chrono::{DateTime, Utc};

use crate::{
    base::values::Name,
    policy::{
        Policy,
        budgets::{ApplicableBudget, BudgetLimit},
        spending::{Account, Balance, Calendar, Spender},
    },
    service::Result,
    store::{Connection, budgets},
};

const ACCOUNTS_PER_QUERY: usize = 2_000;

pub type Balances = Vec<(Account, Balance)>;

pub fn accounts(budgets: &[ApplicableBudget]) -> Vec<Account> {
    budgets.iter().map(|&(spender, id, _)| (spender, id.clone())).collect()
}

pub(super) fn calendar(policy: &Policy, now: DateTime<Utc>) -> Calendar {
    Calendar::at(now, policy.settings.budget_time_zone)
}

pub(super) async fn read_balances(
    connection: &mut Connection,
    policy: &Policy,
    accounts: Vec<Account>,
    now: DateTime<Utc>,
) -> Result<Balances> {
    let mut balances = Vec::new();
    for accounts in accounts.chunks(ACCOUNTS_PER_QUERY) {
        balances.extend(budgets::balances(connection, accounts, calendar(policy, now), now).await?);
    }
    Ok(accounts.into_iter().zip(balances).collect())
}

/// Returns each limit of these accounts, with how much of it is used.
pub(super) fn limits_of<'a>(
    policy: &'a Policy,
    balances: impl IntoIterator<Item = (Spender, &'a Name, Balance)> + 'a,
    now: DateTime<Utc>,
) -> impl Iterator<Item = BudgetLimit> + 'a {
    let calendar = calendar(policy, now);
    let limits = move |(spender, id, balance)| {
        Some(BudgetLimit::all_of((spender, id, policy.catalogue.budget_of(spender, id)?), balance, calendar))
    };
    balances.into_iter().filter_map(limits).flatten()
}

pub(super) fn borrowed(balances: &Balances) -> impl Iterator<Item = (Spender, &Name, Balance)> {
    balances.iter().map(|((spender, id), balance)| (*spender, id, *balance))
}
