//! Keeps the catalogue and the tokens in step with the database, and knows when that has stopped working.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, Instant},
};

use super::{Result, Service};
use crate::{
    policy::Policy,
    store::{self, Connection, StoreError, revisions::Subject},
};

/// After this long without the database, what is in memory may be wrong, and is not answered from.
const LONGEST_SILENCE: Duration = Duration::from_secs(5);
const LONGEST_POLL: Duration = Duration::from_secs(3);

pub(super) struct Freshness {
    started: Instant,
    confirmed_at_ms: AtomicU64,
}

impl Freshness {
    pub fn new() -> Self {
        Self { started: Instant::now(), confirmed_at_ms: AtomicU64::new(0) }
    }
}

impl Service {
    /// How long ago the snapshot was last known to be current.
    pub fn snapshot_age(&self) -> Duration {
        let confirmed_at = Duration::from_millis(self.freshness.confirmed_at_ms.load(Ordering::Relaxed));
        self.freshness.started.elapsed().saturating_sub(confirmed_at)
    }

    pub fn is_cut_off(&self) -> bool {
        self.snapshot_age() > LONGEST_SILENCE
    }

    /// Ends when the replica has lost its database.
    pub async fn until_cut_off(&self) {
        while let Some(left) = LONGEST_SILENCE.checked_sub(self.snapshot_age()) {
            tokio::time::sleep(left).await;
        }
    }

    pub(super) async fn follow_database(&self) -> Result<()> {
        let mut connection = self.background.connection().await?;
        let Ok(revisions) = tokio::time::timeout(LONGEST_POLL, store::revisions::all(&mut connection)).await else {
            drop(connection.detach());
            return Err(StoreError::Unreachable("it does not answer".into()).into());
        };
        let revisions = revisions?;
        self.catch_up_tokens(&mut connection, revisions[&Subject::Tokens]).await?;
        self.policy_at(&mut connection, revisions[&Subject::Catalogue]).await?;
        self.freshness.confirmed_at_ms.store(self.freshness.started.elapsed().as_millis() as u64, Ordering::Relaxed);
        Ok(())
    }

    /// The policy with the catalogue as the database has it, which was just seen at `revision`.
    pub(super) async fn policy_at(&self, connection: &mut Connection, revision: i64) -> Result<Arc<Policy>> {
        let known = self.policy().catalogue.clone();
        if known.revision != revision {
            let stored = Arc::new(store::catalogue::catch_up(connection, &known).await?);
            // A lower revision is right too after a restore, unless an edit has come in meanwhile.
            self.update_policy(|policy| {
                if Arc::ptr_eq(&policy.catalogue, &known) || stored.revision > policy.catalogue.revision {
                    policy.catalogue = stored.clone();
                }
            });
        }
        Ok(self.policy())
    }

    /// For a request that must not lag behind another replica's edit, not even by a poll.
    pub async fn current_policy(&self, connection: &mut Connection) -> Result<Arc<Policy>> {
        let revision = Subject::Catalogue.revision(connection).await?;
        self.policy_at(connection, revision).await
    }
}
