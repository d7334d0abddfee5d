//! Follows what is charged: folds the ledger's backlog, and raises the alerts.

use std::{
    sync::{
        Mutex, PoisonError,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use foldhash::HashSet;
use itertools::Itertools;

use super::balances::{borrowed, limits_of, read_balances};
use crate::{
    policy::spending::{Account, Usage},
    service::{Result, Service, notifications::messages::about_budget},
    store::{budgets, telemetry::rollups::ROWS_A_FOLD},
};

const FOLD_EVERY: Duration = Duration::from_secs(5);
const FOLD_WHILE_READ_EVERY: Duration = Duration::from_millis(300);
const ROWS_A_VACUUM: usize = 5_000;

#[derive(Default)]
pub(crate) struct Spending {
    /// The accounts with a budget that calls were reported for since the last review.
    charged: Mutex<HashSet<Account>>,
    /// The calls that this replica has charged since its last fold.
    unfolded: AtomicUsize,
    /// Whether it has read a balance since then.
    was_read: AtomicBool,
    /// When that was, and how many rows have been folded since the last vacuum.
    folding: tokio::sync::Mutex<(Option<Instant>, usize)>,
}

impl Spending {
    pub fn note_reading(&self) {
        self.was_read.store(true, Relaxed);
    }
}

impl Service {
    /// Each balance reads the backlog, so that is kept short while balances are read. What a replica left when it died is folded too.
    pub(crate) async fn fold_ledger_if_due(&self) -> Result<()> {
        let (last_at, rows_since_vacuum) = &mut *self.spending.folding.lock().await;
        let pause = if self.spending.was_read.load(Relaxed) { FOLD_WHILE_READ_EVERY } else { FOLD_EVERY };
        if self.spending.unfolded.load(Relaxed) < ROWS_A_FOLD && last_at.is_some_and(|at| at.elapsed() < pause) {
            return Ok(());
        }
        self.spending.unfolded.store(0, Relaxed);
        self.spending.was_read.store(false, Relaxed);
        let connection = &mut self.background.connection().await?;
        *rows_since_vacuum += budgets::aggregate(connection).await?;
        *last_at = Some(Instant::now());
        if *rows_since_vacuum >= ROWS_A_VACUUM {
            *rows_since_vacuum = 0;
            budgets::vacuum_pending_deltas(connection).await?;
        }
        Ok(())
    }

    /// `accounts` are those with a budget that the calls went to.
    pub(crate) fn note_charged(&self, calls: usize, accounts: impl IntoIterator<Item = Account>) {
        self.spending.unfolded.fetch_add(calls, Relaxed);
        self.review_later(accounts);
    }

    fn review_later(&self, accounts: impl IntoIterator<Item = Account>) {
        self.spending.charged.lock().unwrap_or_else(PoisonError::into_inner).extend(accounts);
    }

    /// Alerts of the limits that reported calls have filled. Sends raise their own.
    pub(crate) async fn review_budgets(&self) -> Result<()> {
        let charged =
            Vec::from_iter(std::mem::take(&mut *self.spending.charged.lock().unwrap_or_else(PoisonError::into_inner)));
        if charged.is_empty() {
            return Ok(());
        }
        let review = async {
            let (policy, connection) = (self.policy(), &mut self.background.connection().await?);
            let balances = read_balances(connection, &policy, charged.clone()).await?;
            let alerts = limits_of(&policy, borrowed(&balances))
                .flat_map(|it| about_budget(&it, Usage::default()).collect_vec());
            let alerts = alerts.collect_vec();
            Ok(self.notify(connection, &alerts.iter().collect_vec()).await?)
        };
        review.await.inspect_err(|_| self.review_later(charged.clone()))
    }
}
