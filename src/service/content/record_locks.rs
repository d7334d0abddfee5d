//! Writes to one record wait for each other here. In the database, each would take up a connection that others need.

use std::{
    sync::{Arc, Mutex, PoisonError, Weak},
    time::Duration,
};

use foldhash::HashMap;
use tokio::sync::{Mutex as AsyncMutex, OwnedMutexGuard};

use crate::{base::values::Name, service::Result, store::StoreError};

const LOCK_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct RecordLocks(Mutex<HashMap<Name, Weak<AsyncMutex<()>>>>);

impl RecordLocks {
    pub(super) async fn lock(&self, id: &Name) -> Result<OwnedMutexGuard<()>, StoreError> {
        let lock = {
            let mut locks = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            if locks.len() == locks.capacity() {
                locks.retain(|_, lock| lock.strong_count() > 0);
            }
            locks.get(id).and_then(Weak::upgrade).unwrap_or_else(|| {
                let lock = Arc::default();
                locks.insert(id.clone(), Arc::downgrade(&lock));
                lock
            })
        };
        tokio::time::timeout(LOCK_TIMEOUT, lock.lock_owned())
            .await
            .or(Err(StoreError::Busy("other writes to it are under way")))
    }
}
