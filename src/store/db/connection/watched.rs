//! A connection that is cut when it has been silent for too long. A frozen server, or a socket that
//! leads nowhere any more, gives no error of its own.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use diesel::connection::InstrumentationEvent;
use diesel_async::{AsyncConnection, AsyncPgConnection};
use tokio::runtime::Handle;

use super::Target;
use crate::store::{Result, StoreError, db::citus::CitusStatus};

pub type Connection = AsyncPgConnection;

const LOOK_EVERY: Duration = Duration::from_millis(500);
const LONGEST_CANCEL: Duration = Duration::from_secs(5);

/// What all pools of one process share.
pub struct Connector {
    target: Target,
    /// Drives the connections, so that one outlives the HTTP worker that opened it.
    pub(super) runtime: Handle,
    started: Instant,
    /// Counts the stuck connections. Those that were opened before one are not trusted either.
    generation: AtomicU64,
}

#[derive(Default)]
pub(super) struct Activity {
    /// When it was lent or last asked something; 0 while it rests in its pool.
    since_ms: AtomicU64,
    awaits_answer: AtomicBool,
    is_cut: AtomicBool,
}

pub struct Watched {
    pub(super) connection: Connection,
    pub(super) connector: Arc<Connector>,
    activity: Arc<Activity>,
    generation: u64,
    /// Whether the server has loaded Citus.
    pub(super) is_citus: bool,
}

impl Connector {
    pub fn new(target: Target) -> Arc<Self> {
        Arc::new(Self { target, runtime: Handle::current(), started: Instant::now(), generation: AtomicU64::new(0) })
    }

    fn now_ms(&self) -> u64 {
        self.started.elapsed().as_millis() as u64 + 1
    }

    pub(super) async fn connect(self: Arc<Self>, patience: Duration) -> Result<Watched> {
        let unreachable = |cause: &dyn std::fmt::Display| StoreError::Unreachable(format!("{cause:#}"));
        let (client, driver) = self.target.connect().await.map_err(|cause| unreachable(&cause))?;
        let (activity, cancel) = (Arc::<Activity>::default(), client.cancel_token());
        let (connector, watched) = (self.clone(), activity.clone());
        tokio::spawn(async move {
            tokio::select! {
                _ = driver => {}
                () = connector.until_stuck(&watched, patience) => {}
            }
            watched.is_cut.store(true, Relaxed);
            // Postgres would go on with the statement, or go on waiting for its lock.
            if watched.awaits_answer.load(Relaxed) {
                tokio::time::timeout(LONGEST_CANCEL, connector.target.cancel(cancel)).await.ok();
            }
        });

        let mut connection = Connection::try_from(client).await.map_err(|cause| unreachable(&cause))?;
        let (connector, noted) = (self.clone(), activity.clone());
        connection.set_instrumentation(move |event: InstrumentationEvent<'_>| {
            noted.since_ms.store(connector.now_ms(), Relaxed);
            match event {
                InstrumentationEvent::StartQuery { .. } => noted.awaits_answer.store(true, Relaxed),
                InstrumentationEvent::FinishQuery { error: None, .. } => noted.awaits_answer.store(false, Relaxed),
                InstrumentationEvent::FinishQuery { error: Some(error), .. } => {
                    noted.awaits_answer.store(!is_from_server(error), Relaxed);
                }
                _ => {}
            }
        });
        let is_citus = CitusStatus::detect(&mut connection).await?.is_library_loaded;
        Ok(Watched { connection, activity, is_citus, generation: self.generation.load(Relaxed), connector: self })
    }

    async fn until_stuck(&self, activity: &Activity, patience: Duration) {
        while !activity.is_cut.load(Relaxed) {
            let since_ms = activity.since_ms.load(Relaxed);
            if since_ms > 0 && Duration::from_millis(self.now_ms().saturating_sub(since_ms)) > patience {
                self.generation.fetch_add(1, Relaxed);
                return;
            }
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }
}

fn is_from_server(error: &diesel::result::Error) -> bool {
    matches!(error, diesel::result::Error::DatabaseError(_, details) if details.sqlstate().is_some())
}

impl Watched {
    pub(super) fn lend(&self) {
        self.activity.since_ms.store(self.connector.now_ms(), Relaxed);
    }

    pub(super) fn rest(&self) {
        self.activity.since_ms.store(0, Relaxed);
    }

    /// False once it is closed or suspect, or if its last statement was abandoned.
    pub(super) fn is_usable(&self) -> bool {
        let is_current = self.generation == self.connector.generation.load(Relaxed);
        is_current && !self.activity.is_cut.load(Relaxed) && !self.activity.awaits_answer.load(Relaxed)
    }

    /// Closes it even while the driver waits for an answer.
    pub(super) fn cut(&self) {
        self.activity.is_cut.store(true, Relaxed);
    }
}
