//! Brings a database to this release's format. Each step commits on its own, so an upgrade that is
//! killed goes on where it stopped.

use std::{sync::Arc, time::Duration};

use diesel::{migration::MigrationSource, pg::Pg, sql_types::BigInt};
use diesel_async::{RunQueryDsl, SimpleAsyncConnection, async_connection_wrapper::AsyncConnectionWrapper};
use diesel_migrations::{EmbeddedMigrations, MigrationHarness, embed_migrations};

use super::{
    citus,
    connection::Connector,
    locks::{Lease, Lock},
    statement::statement,
};
use crate::store::{
    Connection, Database, Result, StoreError,
    telemetry::{calls::CALL_SUMS, events::EVENT_SUMS},
};

const MIGRATIONS: EmbeddedMigrations = embed_migrations!();
const LONGEST_STEP: Duration = Duration::from_secs(24 * 3_600);

/// A format's number is that of its migrations.
pub fn known_format() -> i64 {
    MigrationSource::<Pg>::migrations(&MIGRATIONS).map_or(0, |migrations| migrations.len() as i64)
}

pub async fn refuse_newer_format(connection: &mut Connection) -> Result<()> {
    let applied = statement("SELECT count(*) FROM __diesel_schema_migrations").prepared().rows::<BigInt>();
    let (found, known) = (applied.get_result(connection).await?, known_format());
    if found > known { Err(StoreError::NewerFormat { found, known }) } else { Ok(()) }
}

/// One replica at a time does it. Says how many migrations were pending.
pub async fn upgrade(connector: &Arc<Connector>, rebuilds_reports: bool) -> anyhow::Result<usize> {
    let database = Database::pool(connector, 2, LONGEST_STEP);
    let upgrading = async {
        let applied = apply_pending(&database).await?;
        refuse_newer_format(&mut *database.connection().await?).await?;
        for rollup in [&CALL_SUMS, &EVENT_SUMS] {
            if rebuilds_reports {
                rollup.mark_unsummed(&mut *database.connection().await?).await?;
            }
            let weeks = rollup.unsummed_weeks(&mut *database.connection().await?).await?;
            for (done, &week) in weeks.iter().enumerate() {
                tracing::info!(target: "llmgov::upgrade", "summing up the {}: week {} of {}", rollup.log, done + 1, weeks.len());
                rollup.rebuild_week(&mut *database.connection().await?, week).await?;
            }
        }
        Ok(applied)
    };
    Lease::wait_for(&database, Lock::Migrations).await?.hold(upgrading).await
}

/// Spreads an upgraded database over Citus's workers, and says how many tables that moved.
pub async fn distribute(connector: &Arc<Connector>) -> anyhow::Result<usize> {
    let database = Database::pool(connector, 2, LONGEST_STEP);
    Lease::wait_for(&database, Lock::Migrations).await?.hold(citus::distribute(&database)).await
}

async fn apply_pending(database: &Database) -> anyhow::Result<usize> {
    let mut connection = database.connection().await?.detach();
    // The connection is closed afterwards. The migration of a killed llmgov need not run to its end.
    connection.batch_execute("SET client_connection_check_interval = '1s'").await.ok();
    let applying = tokio::task::spawn_blocking(move || {
        let mut blocking = AsyncConnectionWrapper::<Connection>::from(connection);
        let pending = blocking.pending_migrations(MIGRATIONS)?;
        for (format, migration) in (known_format() + 1 - pending.len() as i64..).zip(&pending) {
            tracing::info!(target: "llmgov::upgrade", "bringing the tables to format {format}");
            blocking.run_migration(migration)?;
        }
        Ok(pending.len())
    });
    applying.await?.map_err(anyhow::Error::from_boxed)
}
