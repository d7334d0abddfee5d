//! Keeps the catalogue and the tokens in step with the database, and knows when that has stopped working.

use std::{
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, Instant},
};

use arc_swap::ArcSwapOption;
use tokio::time::timeout;

use super::signals::Successor;
use crate::{
    policy::{Policy, catalogue::Catalogue},
    service::{Error, Result, Service, offload},
    store::{
        self, Blame, Connection, Database, StoreError,
        db::{
            connection::Connector,
            migrations,
            revisions::{Revisions, Subject},
        },
    },
};

/// After this long without the database, what is in memory may be wrong, and is not answered from.
const LONGEST_SILENCE: Duration = Duration::from_secs(5);
const LONGEST_POLL: Duration = Duration::from_secs(3);
const POLL_WHILE_COMPILING: Duration = Duration::from_millis(200);
const CHECK_EVERY_MS: u64 = 1_000;

pub(crate) struct Follower {
    /// Its own, so that no other work can make the replica look cut off.
    database: Database,
    started: Instant,
    confirmed_at_ms: AtomicU64,
    check_due_at_ms: AtomicU64,
    /// Why the last poll failed.
    failure: ArcSwapOption<StoreError>,
}

impl Follower {
    pub fn new(connector: &Arc<Connector>) -> Self {
        Self {
            database: Database::pool(connector, 1, LONGEST_POLL),
            started: Instant::now(),
            confirmed_at_ms: AtomicU64::new(0),
            check_due_at_ms: AtomicU64::new(0),
            failure: ArcSwapOption::empty(),
        }
    }

    fn now_ms(&self) -> u64 {
        self.started.elapsed().as_millis() as u64
    }

    fn confirm(&self) {
        self.confirmed_at_ms.store(self.now_ms(), Ordering::Relaxed);
    }

    /// Now and then it also writes, since a database that answers but commits nothing is of no use either.
    async fn poll(&self) -> store::Result<Revisions> {
        let connection = &mut self.database.connection().await?;
        if self.now_ms() >= self.check_due_at_ms.load(Ordering::Relaxed) {
            migrations::refuse_newer_format(connection).await?;
            match Subject::Heartbeat.bump(connection).await {
                // On a full disk, a purge must still get through.
                Err(error) if !error.is_disk_full() && error.blame() != Blame::Conflict => return Err(error),
                _ => self.check_due_at_ms.store(self.now_ms() + CHECK_EVERY_MS, Ordering::Relaxed),
            }
        }
        store::db::revisions::all(connection).await
    }
}

impl Service {
    /// How long ago the snapshot was last known to be current.
    pub fn snapshot_age(&self) -> Duration {
        let confirmed_at = Duration::from_millis(self.follower.confirmed_at_ms.load(Ordering::Relaxed));
        self.follower.started.elapsed().saturating_sub(confirmed_at)
    }

    pub fn is_cut_off(&self) -> bool {
        self.snapshot_age() > LONGEST_SILENCE
    }

    /// Anyone may ask for this, so it names no host and no record.
    pub fn why_cut_off(&self) -> String {
        match self.follower.failure.load().as_deref() {
            Some(newer @ StoreError::NewerFormat { .. }) => format!("This replica is out of date: {newer}."),
            Some(StoreError::Unreadable(_)) => {
                "The database holds a record that this replica cannot read; its log names it.".into()
            }
            _ => "The database has not answered, or has committed nothing, for more than 5 seconds.".into(),
        }
    }

    /// Ends when the replica has lost its database.
    pub async fn until_cut_off(&self) {
        while let Some(left) = LONGEST_SILENCE.checked_sub(self.snapshot_age()) {
            tokio::time::sleep(left).await;
        }
    }

    pub(crate) async fn follow_database(&self) -> Result<()> {
        let outcome = self.catch_up().await;
        match &outcome {
            Ok(()) => self.follower.confirm(),
            Err(Error::Store(cause)) => self.follower.failure.store(Some(cause.clone())),
            Err(_) => {}
        }
        outcome.inspect(|()| self.follower.failure.store(None))
    }

    async fn catch_up(&self) -> Result<()> {
        let (revision, known) = (self.poll().await?, self.policy().catalogue.clone());
        if known.revision == revision {
            return Ok(());
        }
        let stored = self.load_successor(&mut *self.background.connection().await?, &known).await?;
        let catalogue = stored.catalogue.clone();
        let mut compiling = pin!(offload(move || catalogue.compile_rules()));
        // Many rules take long to compile. The replica still has its database then, and answers by the rules it has.
        while timeout(POLL_WHILE_COMPILING, &mut compiling).await.is_err() {
            self.poll().await?;
            self.follower.confirm();
        }
        self.install(&known, &stored);
        Ok(())
    }

    /// Brings the tokens up to date, and gives the catalogue's latest revision.
    async fn poll(&self) -> Result<i64> {
        let revisions = self.follower.poll().await?;
        let revision = |subject| revisions.get(&subject).copied().unwrap_or_default();
        if !self.has_tokens_of(revision(Subject::Tokens)) {
            self.reload_tokens(&mut *self.background.connection().await?).await?;
        }
        Ok(revision(Subject::Catalogue))
    }

    async fn load_successor(&self, connection: &mut Connection, known: &Catalogue) -> Result<Successor> {
        let stored = Arc::new(store::catalogue::catch_up(connection, known).await?);
        Successor::of(connection, known, stored).await
    }

    fn install(&self, known: &Arc<Catalogue>, stored: &Successor) {
        // A lower revision is right too after a restore, unless an edit has come in meanwhile.
        self.update_policy(|policy| {
            if Arc::ptr_eq(&policy.catalogue, known) || stored.catalogue.revision > policy.catalogue.revision {
                stored.enter(policy);
            }
        });
    }

    /// The policy with the catalogue as the database has it, which was just seen at `revision`.
    pub(crate) async fn policy_at(&self, connection: &mut Connection, revision: i64) -> Result<Arc<Policy>> {
        let current = self.policy();
        if current.catalogue.revision == revision {
            return Ok(current);
        }
        let stored = self.load_successor(connection, &current.catalogue).await?;
        // Changed rules are left to the background loop, which compiles them before any decision can see them.
        if stored.catalogue.rules.ptr_eq(&current.catalogue.rules) {
            self.install(&current.catalogue, &stored);
        }
        let mut policy = Policy::clone(&current);
        stored.enter(&mut policy);
        Ok(Arc::new(policy))
    }

    /// For a request that must not lag behind another replica's edit, not even by a poll.
    pub(crate) async fn current_policy(&self, connection: &mut Connection) -> Result<Arc<Policy>> {
        let revision = Subject::Catalogue.revision(connection).await?;
        self.policy_at(connection, revision).await
    }
}
