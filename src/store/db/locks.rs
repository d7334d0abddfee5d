//! Locks between replicas. All are held by a transaction, so a crash frees them and a pooler keeps them.

use diesel::sql_types::Bool;
use diesel_async::RunQueryDsl;
use itertools::Itertools;

use super::{connection::keep_alive, statement::statement};
use crate::{
    policy::{jobs::JobName, retention::Category},
    store::{Database, Result, StoreError, Transaction},
};

/// Keeps llmgov's advisory locks apart from those of other users of the database.
const NAMESPACE: i32 = 0x6c6c_6d67;
const LOCKS_FOR_NAMES: u32 = 1_024;

#[derive(Debug, Clone, Copy)]
pub enum Lock {
    Migrations,
    /// For folding the ledger's backlog.
    Ledger,
    Settings,
    /// Of the log with this number.
    Partitions(u8),
    Rollups(u8),
    Job(JobName),
    Category(Category),
}

/// The kinds of names that are locked one by one.
#[derive(Clone, Copy)]
pub enum Keys {
    /// What decisions go by.
    Facts = 1,
    Sightings = 2,
}

impl Lock {
    fn number(self) -> i32 {
        match self {
            Self::Migrations => 0,
            Self::Ledger => 1,
            Self::Settings => 2,
            Self::Partitions(log) => 100 + i32::from(log),
            Self::Rollups(log) => 200 + i32::from(log),
            Self::Job(job) => 300 + job as i32,
            Self::Category(category) => 400 + category as i32,
        }
    }

    /// Waits for the lock, and holds it until the transaction ends.
    pub(crate) fn waiting_sql(self) -> String {
        format!("SELECT pg_advisory_xact_lock({NAMESPACE}, {})", self.number())
    }

    /// Statements that run under the lock. Sent as one message they are one transaction, which
    /// Postgres finishes without the replica, so a replica that freezes cannot be holding the lock.
    pub(crate) fn around(self, statements: &str) -> String {
        let settings = "SET LOCAL lock_timeout = '7s'; SET LOCAL jit = off; SET LOCAL work_mem = '64MB'";
        // Citus could pass the whole message on to its workers with each of them.
        format!("SET LOCAL citus.propagate_set_commands = 'none'; {settings}; {}; {statements}", self.waiting_sql())
    }

    /// A condition that is true while someone holds the lock. Unlike trying it, this disturbs nobody.
    pub(crate) fn is_held_sql(self) -> String {
        format!(
            "EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory' AND granted AND classid = {NAMESPACE} AND objid = {}
                     AND database = (SELECT oid FROM pg_database WHERE datname = current_database()))",
            self.number()
        )
    }
}

impl Database {
    pub async fn transaction_under(&self, lock: Lock) -> Result<Transaction> {
        self.transaction_with(&lock.waiting_sql()).await
    }

    /// A transaction that has a lock for each of `names`, and finds rows by their keys with plans that are made once.
    /// Names share a bounded number of locks, which are taken in one order, so two such never deadlock.
    pub async fn keyed_transaction(&self, keys: Keys, names: impl Iterator<Item: AsRef<[u8]>>) -> Result<Transaction> {
        let number = |name: &[u8]| {
            let mut checksum = flate2::Crc::new();
            checksum.update(name);
            checksum.sum() % LOCKS_FOR_NAMES
        };
        let (space, numbers) =
            (NAMESPACE + keys as i32, names.map(|it| number(it.as_ref())).sorted().dedup().join(","));
        let locks =
            format!("SELECT count(pg_advisory_xact_lock({space}, number)) FROM unnest('{{{numbers}}}'::int[]) number");
        self.transaction_by_key_with(&locks).await
    }
}

/// A lock held across many transactions, by an idle one on a connection of its own. Postgres ends
/// that if the heartbeats stop, so a frozen or unreachable holder loses the lock too.
pub struct Lease(Transaction);

/// Longer than other transactions get: only other long work waits for a lease.
const LEASE_LIMITS: &str = "SET LOCAL idle_in_transaction_session_timeout = '30s'; SET LOCAL lock_timeout = 0";

impl Lease {
    pub async fn wait_for(database: &Database, lock: Lock) -> Result<Self> {
        database.transaction_with(&format!("{LEASE_LIMITS}; {}", lock.waiting_sql())).await.map(Self)
    }

    /// `None` if someone else holds it.
    pub async fn try_for(database: &Database, lock: Lock) -> Result<Option<Self>> {
        let mut transaction = database.transaction_with(LEASE_LIMITS).await?;
        let attempt = statement("SELECT pg_try_advisory_xact_lock($1, $2)").bind(NAMESPACE).bind(lock.number());
        Ok(attempt.rows::<Bool>().get_result::<bool>(&mut *transaction).await?.then_some(Self(transaction)))
    }

    /// Does `work` and gives the lock up. If the lock is lost meanwhile, the work is abandoned.
    pub async fn hold<T, E: From<StoreError>>(mut self, work: impl Future<Output = Result<T, E>>) -> Result<T, E> {
        let outcome = keep_alive(&mut self.0, work).await?;
        // If this fails the connection is gone, and the lock with it.
        self.0.commit().await.ok();
        outcome
    }
}
