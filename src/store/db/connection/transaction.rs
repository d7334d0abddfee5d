//! Transactions. Postgres itself ends one whose replica has fallen silent, so that a replica that is
//! paused or cut off cannot keep its locks from the others.

use std::{
    ops::{Deref, DerefMut},
    pin::pin,
    time::Duration,
};

use diesel_async::SimpleAsyncConnection;

use super::{Connection, Database, Pooled};
use crate::store::Result;

/// Set for each transaction, since a pooler keeps nothing for a session.
const IDLE_LIMIT: &str = "SET LOCAL idle_in_transaction_session_timeout = '5s'";
const LIMITS: &str = "SET LOCAL lock_timeout = '7s'; SET LOCAL jit = off";
/// Transactions may change several shards at the same time, and workers get the settings that follow.
const ON_CITUS: &str =
    "SET LOCAL citus.enable_deadlock_prevention = off; SET LOCAL citus.propagate_set_commands = 'local'";
const READ_ONLY: &str = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY";
pub(crate) const BY_INDEX: &str =
    "SET LOCAL enable_sort = off; SET LOCAL enable_incremental_sort = off; SET LOCAL enable_seqscan = off";
/// For a join with a range of rows, which the planner may take for one.
pub(crate) const BY_HASH: &str = "SET LOCAL enable_nestloop = off";
const HEARTBEAT: Duration = Duration::from_secs(1);
const OPEN: &str = "only its end takes the connection out";

/// Rolls back when it is dropped.
pub struct Transaction(Option<Pooled>);

impl Database {
    pub async fn transaction(&self) -> Result<Transaction> {
        self.transaction_with("").await
    }

    /// For reading only: all its statements see one state of the database.
    pub(crate) async fn snapshot(&self) -> Result<Transaction> {
        self.transaction_with(&format!("{READ_ONLY}; SET LOCAL work_mem = '32MB'")).await
    }

    /// A snapshot for reading in the order of an index. Without statistics, as after a burst of writes,
    /// the planner would sort all the rest for each page.
    pub async fn ordered_snapshot(&self) -> Result<Transaction> {
        self.transaction_with(&format!("{READ_ONLY}; {BY_INDEX}")).await
    }

    /// For prepared statements that find rows by their keys.
    pub async fn transaction_by_key(&self) -> Result<Transaction> {
        self.transaction_by_key_with("").await
    }

    /// For the writes of many callers, whom one locked record must not hold up: it fails rather than wait for long.
    pub async fn shared_transaction(&self) -> Result<Transaction> {
        self.transaction_by_key_with("SET LOCAL lock_timeout = '100ms'").await
    }

    pub(crate) async fn transaction_by_key_with(&self, first: &str) -> Result<Transaction> {
        let connection = self.connection().await?;
        // Citus has to see the keys to make a plan.
        let once = if connection.watched().is_citus { "" } else { "SET LOCAL plan_cache_mode = force_generic_plan" };
        Transaction::begin(connection, &format!("SET LOCAL enable_seqscan = off; {once}; {first}")).await
    }

    /// `first` are statements that go along with the `BEGIN`.
    pub(crate) async fn transaction_with(&self, first: &str) -> Result<Transaction> {
        Transaction::begin(self.connection().await?, first).await
    }
}

impl Transaction {
    async fn begin(connection: Pooled, first: &str) -> Result<Self> {
        let on_citus = if connection.watched().is_citus { ON_CITUS } else { "" };
        let mut transaction = Self(Some(connection));
        transaction.run(&format!("BEGIN; {IDLE_LIMIT}; {on_citus}; {LIMITS}; {first}")).await?;
        Ok(transaction)
    }

    /// Sends statements, which have no `;` within them, in one message. To Citus they go one by one, as with a
    /// `SET` or an `ALTER` it passes the whole message on to its workers.
    pub(crate) async fn run(&mut self, statements: &str) -> Result<()> {
        let most = if self.0.as_ref().expect(OPEN).watched().is_citus { usize::MAX } else { 1 };
        for message in statements.splitn(most, ';').filter(|it| !it.trim().is_empty()) {
            self.batch_execute(message).await?;
        }
        Ok(())
    }

    pub async fn commit(self) -> Result<()> {
        self.commit_after("").await
    }

    /// `last` are statements that go along with the `COMMIT`.
    pub(crate) async fn commit_after(mut self, last: &str) -> Result<()> {
        self.run(&format!("{last}; COMMIT")).await?;
        self.0 = None;
        Ok(())
    }

    /// Notes that it carried `bytes` of content.
    pub fn carried(&mut self, bytes: usize) {
        self.0.as_mut().expect(OPEN).carried(bytes);
    }
}

/// Awaits `work` while showing Postgres that this replica is alive. If the transaction is lost
/// meanwhile, the work is abandoned.
pub async fn keep_alive<T>(connection: &mut Connection, work: impl Future<Output = T>) -> Result<T> {
    let mut work = pin!(work);
    loop {
        match tokio::time::timeout(HEARTBEAT, &mut work).await {
            Ok(outcome) => return Ok(outcome),
            Err(_) => connection.batch_execute("SELECT").await?,
        }
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        let Some(mut connection) = self.0.take().filter(|connection| connection.watched().is_usable()) else { return };
        let (was_kept, runtime) = (connection.is_kept, connection.watched().connector.runtime.clone());
        connection.is_kept = false;
        runtime.spawn(async move {
            connection.is_kept = connection.batch_execute("ROLLBACK").await.is_ok() && was_kept;
            drop(connection);
        });
    }
}

impl Deref for Transaction {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        self.0.as_ref().expect(OPEN)
    }
}

impl DerefMut for Transaction {
    fn deref_mut(&mut self) -> &mut Connection {
        self.0.as_mut().expect(OPEN)
    }
}
