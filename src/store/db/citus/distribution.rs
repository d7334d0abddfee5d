//! Spreads the tables that grow over the workers of a Citus cluster. Sums, budgets, approvals and the policy stay on
//! the coordinator, where one snapshot has them all. Nothing else in the store asks where a table is.

use anyhow::ensure;
use diesel::sql_types::Bool;
use diesel_async::RunQueryDsl;
use itertools::Itertools;

use super::statement::statement;
use crate::store::{Blame, Connection, Database, Result};

const MOST_TRIES: usize = 5;
/// Each with the column that picks a row's worker. A parent moves together with its children.
const SPREAD: [&[(&str, &str)]; 7] = [
    &[("runs", "id"), ("run_events", "run_id")],
    &[("trails", "run"), ("trail_entries", "run")],
    &[("conversations", "id"), ("messages", "conversation_id")],
    &[("skill_audit", "id")],
    &[("calls", "id")],
    &[("events", "id")],
    &[("ledger_receipts", "receipt")],
];

pub(crate) async fn has_citus(connection: &mut Connection) -> Result<bool> {
    let has_citus = statement("SELECT EXISTS (SELECT FROM pg_extension WHERE extname = 'citus')");
    Ok(has_citus.rows::<Bool>().get_result(connection).await?)
}

/// Says how many tables it spread. Each family commits on its own, so a second try goes on where the first stopped.
pub(crate) async fn distribute(database: &Database) -> anyhow::Result<usize> {
    let has_citus = has_citus(&mut *database.connection().await?).await?;
    ensure!(
        has_citus,
        "the database has no Citus; run `CREATE EXTENSION citus` in it on each node, and add the workers"
    );
    let mut count = 0;
    for family in SPREAD {
        let mut tries_left = MOST_TRIES;
        count += loop {
            tries_left -= 1;
            match spread(database, family).await {
                Err(error) if error.blame() == Blame::Conflict && tries_left > 0 => {}
                outcome => break outcome?,
            }
        };
    }
    Ok(count)
}

async fn spread(database: &Database, family: &[(&str, &str)]) -> Result<usize> {
    let (mut transaction, parent) = (database.transaction().await?, family[0].0);
    let is_spread = statement("SELECT EXISTS (SELECT FROM pg_dist_partition WHERE logicalrelid = $1::regclass)");
    if is_spread.bind(parent).rows::<Bool>().get_result(&mut *transaction).await? {
        return Ok(0);
    }
    // At once, since asking for more later would deadlock with the writers that wait by then.
    transaction.run(&format!("LOCK {}", family.iter().map(|(table, _)| table).join(", "))).await?;
    for &(table, column) in family {
        tracing::info!(target: "llmgov::upgrade", "spreading {table} over the workers");
        // A run's trail is read together with it. The receipts' key has another type.
        let beside = if ["runs", "ledger_receipts"].contains(&table) { "none" } else { "runs" };
        let spread = statement("SELECT create_distributed_table($1::regclass, $2, colocate_with => $3)");
        spread.bind(table).bind(column).bind(beside).execute(&mut *transaction).await?;
    }
    // Citus would keep the coordinator's copy, where no purge or erasure reaches it.
    for &(table, _) in family {
        let clear = statement("SELECT truncate_local_data_after_distributing_table($1::regclass)");
        clear.bind(table).execute(&mut *transaction).await?;
    }
    transaction.commit().await.map(|()| family.len())
}

/// Fails unless every shard answers, so that work of many steps does not begin while a worker is away.
pub async fn reach_all_rows(connection: &mut Connection) -> Result<()> {
    statement("SELECT count(*) FROM runs WHERE occurred_at = 'epoch'").execute(connection).await?;
    Ok(())
}
