//! The facts that only the database has, for one question or for all that share a transaction.

use chrono::{DateTime, Utc};
use chrono_tz::Tz;
use foldhash::HashMap;
use itertools::Itertools;

use super::effects::Effects;
use crate::{
    base::values::Name,
    policy::{
        approvals::OpenApproval,
        spending::{Account, Balance, Calendar},
    },
    store::{
        Connection, Result,
        approvals::{self, CallDigest},
        budgets,
        content::run_events,
        decisions::trails::{self, RunState},
    },
};

/// Which facts a question needs.
#[derive(Default)]
pub struct Needs {
    pub run: Option<Name>,
    /// Whether the calls that the app has approved itself in that run are needed too.
    pub own_approvals: bool,
    /// The call whose approval counts.
    pub call: Option<CallDigest>,
    pub accounts: Vec<Account>,
}

impl Needs {
    pub fn is_empty(&self) -> bool {
        self.run.is_none() && self.call.is_none() && self.accounts.is_empty()
    }

    /// A name for each thing that must not change between loading and committing.
    pub fn locks(&self) -> impl Iterator<Item = &[u8]> {
        let names = self.run.iter().chain(self.accounts.iter().map(|(_, id)| id));
        names.map(|name| name.as_bytes()).chain(self.call.iter().map(|digest| &digest[..]))
    }
}

pub struct Known {
    /// The moment of all decisions that go by these facts, which settles their day and month.
    pub now: DateTime<Utc>,
    pub runs: HashMap<Name, RunState>,
    /// For each run, how many calls of each tool the app has approved itself.
    pub own_approvals: HashMap<Name, Vec<(Name, i64)>>,
    pub approvals: HashMap<Vec<u8>, OpenApproval>,
    pub balances: HashMap<Account, Balance>,
}

impl Known {
    pub fn nothing(now: DateTime<Utc>) -> Self {
        let (runs, own_approvals, approvals, balances) = Default::default();
        Self { now, runs, own_approvals, approvals, balances }
    }

    pub async fn load(connection: &mut Connection, needs: &[&Needs], zone: Tz, locks: bool) -> Result<Self> {
        let mut known = Self::nothing(crate::store::db::record::now());
        let runs = needs.iter().flat_map(|it| &it.run).unique().collect_vec();
        if !runs.is_empty() {
            known
                .runs
                .extend(trails::states(connection, runs).await?.into_iter().map(|state| (state.run.clone(), state)));
        }
        let counting = needs.iter().filter(|it| it.own_approvals).flat_map(|it| &it.run).unique().collect_vec();
        if !counting.is_empty() {
            for (run, tool, count) in run_events::count_approvals(connection, counting).await? {
                known.own_approvals.entry(run).or_default().push((tool, count));
            }
        }
        let calls = needs.iter().flat_map(|it| &it.call).map(|digest| &digest[..]).collect_vec();
        if !calls.is_empty() {
            known
                .approvals
                .extend(approvals::open_for(connection, calls, locks, crate::store::db::record::now()).await?);
        }
        let accounts = needs.iter().flat_map(|it| &it.accounts).unique().cloned().collect_vec();
        if !accounts.is_empty() {
            let balances = budgets::balances(connection, &accounts, Calendar::at(known.now, zone), known.now).await?;
            known.balances.extend(accounts.into_iter().zip(balances));
        }
        Ok(known)
    }

    /// So that the next question of the same transaction sees them.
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
        if let Some((_, accounts, held)) = effects.reservation.as_deref() {
            accounts.iter().for_each(|account| self.balances.entry(account.clone()).or_default().reserved += *held);
        }
    }
}
