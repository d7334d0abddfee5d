//! Writes to one record queue here, not in the pool, where each would hold a connection that others need.

use std::{
    sync::{Arc, Mutex, PoisonError, Weak},
    time::Duration,
};

use foldhash::HashMap;
use tokio::sync::{Mutex as Queue, OwnedMutexGuard};

use crate::{base::values::Name, store::StoreError};

const LONGEST_WAIT: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Queues(Mutex<HashMap<Name, Weak<Queue<()>>>>);

impl Queues {
    pub(super) async fn turn(&self, id: &Name) -> Result<OwnedMutexGuard<()>, StoreError> {
        let queue = {
            let mut queues = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            if queues.len() == queues.capacity() {
                queues.retain(|_, queue| queue.strong_count() > 0);
            }
            queues.get(id).and_then(Weak::upgrade).unwrap_or_else(|| {
                let queue = Arc::default();
                queues.insert(id.clone(), Arc::downgrade(&queue));
                queue
            })
        };
        tokio::time::timeout(LONGEST_WAIT, queue.lock_owned())
            .await
            .or(Err(StoreError::Busy("other writes to it are under way")))
    }
}
