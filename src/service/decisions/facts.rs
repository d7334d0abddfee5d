//! The facts that only the database has, for one question or for all that share a transaction.

use chrono::{DateTime, Utc};
use chrono_tz::Tz;
use foldhash::HashMap;
use itertools::Itertools;

use super::effects::Effects;
use crate::{
    base::{clock::Clock, values::Name},
    domain::decisions::RunState,
    policy::{
        approvals::OpenApproval,
        spending::{Account, Balance, Calendar},
    },
    store::{
        Connection, Result,
        approvals::{self, CallDigest},
        budgets,
        content::run_events,
        decisions::trails,
    },
};

/// Which facts a question needs.
#[derive(Default)]
pub struct FactKeys {
    pub run: Option<Name>,
    /// This is set if the calls that the app has approved itself in that run are needed too.
    pub own_approvals: bool,
    /// The digest of the call whose approval is needed.
    pub call: Option<CallDigest>,
    pub accounts: Vec<Account>,
}

impl FactKeys {
    pub fn is_empty(&self) -> bool {
        self.run.is_none() && self.call.is_none() && self.accounts.is_empty()
    }

    /// Returns a lock name for each fact that must not change between loading and committing.
    pub fn locks(&self) -> impl Iterator<Item = &[u8]> {
        let names = self.run.iter().chain(self.accounts.iter().map(|(_, id)| id));
        names.map(|name| name.as_bytes()).chain(self.call.iter().map(|digest| &digest[..]))
    }
}

pub struct LoadedFacts {
    /// All decisions on these facts are made at this time, which sets their day and month.
    pub now: DateTime<Utc>,
    pub runs: HashMap<Name, RunState>,
    /// This counts, for each run and tool, the calls that the app has approved itself.
    pub own_approvals: HashMap<Name, Vec<(Name, i64)>>,
    pub approvals: HashMap<Vec<u8>, OpenApproval>,
    pub balances: HashMap<Account, Balance>,
}

impl LoadedFacts {
    pub fn empty(now: DateTime<Utc>) -> Self {
        let (runs, own_approvals, approvals, balances) = Default::default();
        Self { now, runs, own_approvals, approvals, balances }
    }

    pub async fn load(
        connection: &mut Connection,
        fact_keys: &[&FactKeys],
        zone: Tz,
        locks: bool,
        clock: &Clock,
    ) -> Result<Self> {
        let mut loaded = Self::empty(clock.now());
        let runs = fact_keys.iter().flat_map(|it| &it.run).unique().collect_vec();
        if !runs.is_empty() {
            loaded
                .runs
                .extend(trails::states(connection, runs).await?.into_iter().map(|state| (state.run.clone(), state)));
        }
        let counting = fact_keys.iter().filter(|it| it.own_approvals).flat_map(|it| &it.run).unique().collect_vec();
        if !counting.is_empty() {
            for (run, tool, count) in run_events::count_approvals(connection, counting).await? {
                loaded.own_approvals.entry(run).or_default().push((tool, count));
            }
        }
        let calls = fact_keys.iter().flat_map(|it| &it.call).map(|digest| &digest[..]).collect_vec();
        if !calls.is_empty() {
            loaded.approvals.extend(approvals::open_for(connection, calls, locks, loaded.now).await?);
        }
        let accounts = fact_keys.iter().flat_map(|it| &it.accounts).unique().cloned().collect_vec();
        if !accounts.is_empty() {
            let balances = budgets::balances(connection, &accounts, Calendar::at(loaded.now, zone), loaded.now).await?;
            loaded.balances.extend(accounts.into_iter().zip(balances));
        }
        Ok(loaded)
    }

    /// Applies a decision's effects, so that the next question of the same transaction sees them.
    pub fn apply(&mut self, effects: &Effects) {
        if let Some((decision, app)) = effects.trail.as_deref() {
            let start = || RunState::new(decision.run.clone(), app.clone(), decision.actor.clone());
            self.runs.entry(decision.run.clone()).or_insert_with(start).note(decision);
        }
        if let Some(used) = &effects.used_approval {
            self.approvals.retain(|_, approval| approval.id != *used);
        }
        if let Some((call, row)) = effects.new_approval.as_deref() {
            let (id, status, approver_sets) = (row.id.clone(), row.status, row.approver_sets.clone());
            self.approvals.insert(
                call.to_vec(),
                OpenApproval { id, status, approver_sets, decided_by: None, claimed_groups: Vec::new() },
            );
        }
        if let Some((_, accounts, amount)) = effects.reservation.as_deref() {
            accounts.iter().for_each(|account| self.balances.entry(account.clone()).or_default().reserved += *amount);
        }
    }
}
