//! Callers who wait for a decision. They hold no connection: one query a tick asks for all of them.

use std::sync::{Mutex, MutexGuard, PoisonError};

use foldhash::{HashMap, HashSet};
use tokio::sync::watch;

use crate::{
    base::values::Name,
    service::{Result, Service},
    store::approvals,
};

/// Dropping an approval's sender wakes all who wait for it.
#[derive(Default)]
pub struct Waiters(Mutex<HashMap<Name, watch::Sender<()>>>);

impl Waiters {
    fn by_approval(&self) -> MutexGuard<'_, HashMap<Name, watch::Sender<()>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) async fn until_settled(&self, id: &Name) {
        let mut settled = self.by_approval().entry(id.clone()).or_default().subscribe();
        settled.changed().await.ok();
    }
}

impl Service {
    pub(crate) async fn wake_waiters(&self) -> Result<()> {
        let awaited = {
            let mut waiters = self.waiters.by_approval();
            waiters.retain(|_, sender| !sender.is_closed());
            Vec::from_iter(waiters.keys().cloned())
        };
        if !awaited.is_empty() {
            let pending = HashSet::from_iter(
                approvals::still_pending(
                    &mut *self.background.connection().await?,
                    &awaited,
                    crate::store::db::record::now(),
                )
                .await?,
            );
            let mut waiters = self.waiters.by_approval();
            awaited.iter().filter(|id| !pending.contains(*id)).for_each(|id| drop(waiters.remove(id)));
        }
        Ok(())
    }

    /// For a shutdown: they get the approval as it stands, and ask another replica.
    pub fn dismiss_waiters(&self) {
        self.waiters.by_approval().clear();
    }
}
