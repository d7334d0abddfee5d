//! Balances for the questions that reserve nothing. Those in use are read again together, so that a question
//! seldom waits for the database.

use std::{
    sync::{
        PoisonError, RwLock,
        atomic::{AtomicU8, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use foldhash::HashMap;

use super::balances::{Balances, calendar, read_balances};
use crate::{
    policy::{
        Policy,
        spending::{Account, Balance, Calendar},
    },
    service::{Result, Service},
};

const LONGEST_REMEMBERED: Duration = Duration::from_millis(1_900);
/// An agent's questions come seconds apart, so a balance is read again this often after its last use: about a minute.
const READINGS_AFTER_USE: u8 = 80;
/// With more than this, only those that were just used are read again.
const MOST_KEPT_WARM: usize = 20_000;

struct Reading {
    balance: Balance,
    calendar: Calendar,
    at: Instant,
    readings_since_use: AtomicU8,
}

#[derive(Default)]
pub(crate) struct RememberedBalances(RwLock<HashMap<Account, Reading>>);

impl RememberedBalances {
    fn recall(&self, accounts: &[Account], calendar: Calendar) -> Option<Vec<Balance>> {
        let readings = self.0.read().unwrap_or_else(PoisonError::into_inner);
        let recall = |account| {
            let reading =
                readings.get(account).filter(|it| it.calendar == calendar && it.at.elapsed() < LONGEST_REMEMBERED)?;
            reading.readings_since_use.store(0, Relaxed);
            Some(reading.balance)
        };
        accounts.iter().map(recall).collect()
    }

    /// Also forgets those that are too old.
    fn in_use(&self) -> Vec<Account> {
        let mut readings = self.0.write().unwrap_or_else(PoisonError::into_inner);
        readings.retain(|_, reading| reading.at.elapsed() < LONGEST_REMEMBERED);
        let patience = if readings.len() <= MOST_KEPT_WARM { READINGS_AFTER_USE } else { 1 };
        let is_in_use = |reading: &Reading| reading.readings_since_use.fetch_add(1, Relaxed) < patience;
        readings.iter().filter(|(_, reading)| is_in_use(reading)).map(|(account, _)| account.clone()).collect()
    }
}

impl Service {
    /// Less than two seconds old. If they cannot be known, that is an error, never zero.
    pub(crate) async fn recent_balances(&self, policy: &Policy, accounts: Vec<Account>) -> Result<Balances> {
        if accounts.is_empty() {
            return Ok(Vec::new());
        }
        match self.remembered_balances.recall(&accounts, calendar(policy)) {
            Some(balances) => Ok(accounts.into_iter().zip(balances).collect()),
            None => Box::pin(self.remember_balances(policy, accounts)).await,
        }
    }

    pub(crate) async fn refresh_balances(&self) -> Result<()> {
        let accounts = self.remembered_balances.in_use();
        if !accounts.is_empty() {
            self.remember_balances(&self.policy(), accounts).await?;
        }
        Ok(())
    }

    async fn remember_balances(&self, policy: &Policy, accounts: Vec<Account>) -> Result<Balances> {
        self.spending.note_reading();
        let (calendar, at) = (calendar(policy), Instant::now());
        // For its plan, which takes ten times as long to make as to run.
        let mut transaction = self.facts.transaction_by_key().await?;
        let balances = read_balances(&mut transaction, policy, accounts).await?;
        transaction.commit().await?;
        let mut readings = self.remembered_balances.0.write().unwrap_or_else(PoisonError::into_inner);
        for &(ref account, balance) in &balances {
            let readings_since_use =
                readings.remove(account).map(|earlier| earlier.readings_since_use).unwrap_or_default();
            readings.insert(account.clone(), Reading { balance, calendar, at, readings_since_use });
        }
        Ok(balances)
    }
}
