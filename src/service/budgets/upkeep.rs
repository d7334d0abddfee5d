//! What follows a charge in the background: the ledger is aggregated, and alerts are raised.

use std::{
    sync::{MutexGuard, PoisonError, atomic::Ordering::Relaxed},
    time::Duration,
};

use foldhash::HashSet;
use itertools::Itertools;

use super::{
    balances::{borrowed, limits_of, read_balances},
    state::Budgets,
};
use crate::{
    policy::spending::{Account, Usage},
    service::{Result, notifications::budget_notifications},
    store::budgets,
};

const AGGREGATION_INTERVAL: Duration = Duration::from_secs(5);
/// Reading a balance reads the pending deltas too, so they are kept few while balances are read.
const AGGREGATION_INTERVAL_WHILE_READ: Duration = Duration::from_millis(300);

impl Budgets {
    /// `accounts` are the accounts with a budget that the calls were charged to.
    pub(crate) fn note_charged(&self, calls: usize, accounts: Vec<Account>) {
        self.aggregation.add_pending(calls);
        self.accounts_to_review().extend(accounts);
    }

    fn accounts_to_review(&self) -> MutexGuard<'_, HashSet<Account>> {
        self.to_review.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) async fn aggregate_if_due(&self) -> Result<()> {
        let interval = if self.was_read.load(Relaxed) { AGGREGATION_INTERVAL_WHILE_READ } else { AGGREGATION_INTERVAL };
        let aggregate = async {
            self.was_read.store(false, Relaxed);
            budgets::aggregate(&mut *self.background.connection().await?).await
        };
        let vacuum = async { budgets::vacuum_pending_deltas(&mut *self.background.connection().await?).await };
        Ok(self.aggregation.run_if_due(interval, aggregate, vacuum).await?)
    }

    /// Raises the alerts for limits that reported calls have filled. A send raises its own.
    pub(super) async fn raise_alerts(&self) -> Result<()> {
        let charged = Vec::from_iter(std::mem::take(&mut *self.accounts_to_review()));
        if charged.is_empty() {
            return Ok(());
        }
        self.raise_alerts_for(charged.clone()).await.inspect_err(|_| self.accounts_to_review().extend(charged))
    }

    async fn raise_alerts_for(&self, accounts: Vec<Account>) -> Result<()> {
        let (policy, now) = (self.snapshot.policy(), self.clock.now());
        let connection = &mut self.background.connection().await?;
        let balances = read_balances(connection, &policy, accounts, now).await?;
        let limits = limits_of(&policy, borrowed(&balances), now).collect_vec();
        let alerts = limits.iter().flat_map(|limit| budget_notifications(limit, Usage::default(), now)).collect_vec();
        Ok(self.notifier.enqueue(connection, &alerts.iter().collect_vec()).await?)
    }

    pub(super) async fn trim_reservations(&self) -> Result<()> {
        Ok(budgets::trim_reservations(&mut *self.background.connection().await?, self.clock.now()).await?)
    }
}
