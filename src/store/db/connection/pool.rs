//! Pools of connections.

use std::{
    ops::{Deref, DerefMut},
    sync::Arc,
    time::Duration,
};

use deadpool::{
    Runtime,
    managed::{Manager, Metrics, Object, Pool, PoolError, QueueMode, RecycleError, RecycleResult},
};
use diesel::connection::CacheSize;
use diesel_async::{AsyncConnection, SimpleAsyncConnection};

use super::watched::{Connection, Connector, Watched};
use crate::store::{Result, StoreError};

const LONGEST_CONNECT: Duration = Duration::from_secs(8);
/// A connection keeps the largest buffers it ever needed, so one that carried more than this is closed.
const HEAVIEST_KEPT: usize = 2 << 20;
/// Citus would open a connection to each shard for each statement, which costs ten times the work. An upsert needs them
/// all the same, so they are kept.
const SHORT_STATEMENTS_ON_CITUS: &str =
    "SET citus.max_adaptive_executor_pool_size = 1; SET citus.max_cached_conns_per_worker = 32";
const PRESENT: &str = "only its end takes the connection out";

pub struct Opener {
    connector: Arc<Connector>,
    patience: Duration,
    cache: CacheSize,
}

impl Manager for Opener {
    type Type = Watched;
    type Error = StoreError;

    async fn create(&self) -> Result<Watched> {
        let connecting = tokio::time::timeout(LONGEST_CONNECT, self.connector.clone().connect(self.patience));
        let Ok(Ok(opened)) = self.connector.runtime.spawn(connecting).await else {
            return Err(StoreError::Unreachable("the server does not answer".into()));
        };
        let mut watched = opened?;
        watched.connection.set_prepared_statement_cache_size(self.cache);
        if watched.is_citus && self.cache == CacheSize::Unbounded {
            watched.connection.batch_execute(SHORT_STATEMENTS_ON_CITUS).await?;
        }
        Ok(watched)
    }

    async fn recycle(&self, watched: &mut Watched, _: &Metrics) -> RecycleResult<StoreError> {
        watched.is_usable().then_some(()).ok_or(RecycleError::message("it is closed or suspect"))
    }
}

#[derive(Clone)]
pub struct Database(Pool<Opener>);

impl Database {
    /// `patience` bounds each statement, and the wait for a connection. Each statement is planned
    /// anew: a plan that fits any parameters would lock every partition.
    pub fn pool(connector: &Arc<Connector>, size: usize, patience: Duration) -> Self {
        Self::new(Opener { connector: connector.clone(), patience, cache: CacheSize::Disabled }, size)
    }

    /// Keeps statements prepared, for the few that run all the time.
    pub fn prepared_pool(connector: &Arc<Connector>, size: usize, patience: Duration) -> Self {
        Self::new(Opener { connector: connector.clone(), patience, cache: CacheSize::Unbounded }, size)
    }

    fn new(opener: Opener, size: usize) -> Self {
        let wait = Some(opener.patience);
        let pool = Pool::builder(opener).max_size(size).queue_mode(QueueMode::Lifo).wait_timeout(wait);
        Self(pool.runtime(Runtime::Tokio1).build().expect("a runtime is set"))
    }

    pub async fn connection(&self) -> Result<Pooled> {
        let loan = self.0.get().await.map_err(|error| match error {
            PoolError::Backend(cause) => cause,
            _ => StoreError::Busy("all connections are in use"),
        })?;
        loan.lend();
        Ok(Pooled { loan: Some(loan), is_kept: true })
    }
}

/// A connection on loan from a pool.
pub struct Pooled {
    loan: Option<Object<Opener>>,
    pub(super) is_kept: bool,
}

impl Pooled {
    /// Notes that it carried `bytes` of content.
    pub fn carried(&mut self, bytes: usize) {
        self.is_kept &= bytes <= HEAVIEST_KEPT;
    }

    pub(super) fn watched(&self) -> &Watched {
        self.loan.as_ref().expect(PRESENT)
    }

    /// Takes it out of its pool for good.
    pub fn detach(mut self) -> Connection {
        Object::take(self.loan.take().expect(PRESENT)).connection
    }
}

impl Drop for Pooled {
    fn drop(&mut self) {
        match self.loan.take() {
            Some(loan) if self.is_kept && loan.is_usable() => loan.rest(),
            Some(loan) => Object::take(loan).cut(),
            None => {}
        }
    }
}

impl Deref for Pooled {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.watched().connection
    }
}

impl DerefMut for Pooled {
    fn deref_mut(&mut self) -> &mut Connection {
        &mut self.loan.as_mut().expect(PRESENT).connection
    }
}
