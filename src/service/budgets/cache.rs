//! The balance cache, for questions that reserve nothing. The balances in use are refreshed together in the background,
//! so that a question seldom waits for the database.

use std::{
    sync::{
        PoisonError, RwLock,
        atomic::{AtomicU8, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use foldhash::HashMap;

use super::balances::Balances;
use crate::policy::spending::{Account, Balance, Calendar};

const MAX_AGE: Duration = Duration::from_millis(1_900);
/// An agent's questions come seconds apart, so a balance is still refreshed for about a minute after its last use.
const REFRESHES_AFTER_USE: u8 = 80;
/// With more entries than this, only those that were just used are refreshed.
const MAX_KEPT_WARM: usize = 20_000;

struct Entry {
    balance: Balance,
    calendar: Calendar,
    read_at: Instant,
    refreshes_since_use: AtomicU8,
}

#[derive(Default)]
pub struct BalanceCache(RwLock<HashMap<Account, Entry>>);

impl BalanceCache {
    /// Returns `None` unless all the accounts have a fresh entry for the same day.
    pub fn get(&self, accounts: &[Account], calendar: Calendar) -> Option<Vec<Balance>> {
        let entries = self.0.read().unwrap_or_else(PoisonError::into_inner);
        let get = |account| {
            let entry = entries.get(account).filter(|it| it.calendar == calendar && it.read_at.elapsed() < MAX_AGE)?;
            entry.refreshes_since_use.store(0, Relaxed);
            Some(entry.balance)
        };
        accounts.iter().map(get).collect()
    }

    pub fn put(&self, balances: &Balances, calendar: Calendar, read_at: Instant) {
        let mut entries = self.0.write().unwrap_or_else(PoisonError::into_inner);
        for &(ref account, balance) in balances {
            let refreshes_since_use = entries.remove(account).map(|old| old.refreshes_since_use).unwrap_or_default();
            entries.insert(account.clone(), Entry { balance, calendar, read_at, refreshes_since_use });
        }
    }

    /// Evicts the entries that are too old, and lists the accounts that are still in use.
    pub fn accounts_to_refresh(&self) -> Vec<Account> {
        let mut entries = self.0.write().unwrap_or_else(PoisonError::into_inner);
        entries.retain(|_, entry| entry.read_at.elapsed() < MAX_AGE);
        let max_refreshes = if entries.len() <= MAX_KEPT_WARM { REFRESHES_AFTER_USE } else { 1 };
        let is_in_use = |entry: &Entry| entry.refreshes_since_use.fetch_add(1, Relaxed) < max_refreshes;
        entries.iter().filter(|(_, entry)| is_in_use(entry)).map(|(account, _)| account.clone()).collect()
    }
}
