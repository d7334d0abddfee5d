//! Distributes the tables as their declarations say. Nothing else in the store asks where a table lives.

use anyhow::ensure;
use diesel::sql_types::Bool;
use diesel_async::RunQueryDsl;

use super::status::CitusStatus;
use crate::store::{
    Connection, Database, FailureKind, Result, StoreError,
    db::{
        sql::{Sql, sql},
        statement::statement,
    },
    tables::{Sharding, Table},
};

const MAX_ATTEMPTS: usize = 5;
/// The value of `colocate_with` that starts a new colocation group.
const NEW_GROUP: &str = "none";

/// The arguments of Citus's `create_distributed_table`.
struct Distribution {
    table: Table,
    column: &'static str,
    colocate_with: &'static str,
}

/// Returns the tables to distribute, in families of a parent followed by its children.
fn families() -> Vec<Vec<Distribution>> {
    let mut families = Vec::from_iter(Table::all().filter_map(family_of));
    // A colocation group must exist before another table can join it.
    families.sort_by_key(|family| family[0].colocate_with != NEW_GROUP);
    families
}

/// Returns `None` for a table that stays on the coordinator or is part of its parent's family.
fn family_of(head: Table) -> Option<Vec<Distribution>> {
    let (column, colocate_with) = match head.declaration().sharding {
        Sharding::OwnGroup { column } => (column, NEW_GROUP),
        Sharding::WithRuns { column } => (column, Table::Runs.name()),
        Sharding::Coordinator | Sharding::WithParent { .. } => return None,
    };
    let mut family = vec![Distribution { table: head, column, colocate_with }];
    for table in Table::all() {
        if let Sharding::WithParent { parent, column } = table.declaration().sharding
            && parent == head.name()
        {
            family.push(Distribution { table, column, colocate_with: Table::Runs.name() });
        }
    }
    Some(family)
}

/// Returns how many tables it distributed. Each family commits on its own, so a second call continues where the first
/// one stopped.
pub(crate) async fn distribute(database: &Database) -> anyhow::Result<usize> {
    let status = CitusStatus::detect(&mut *database.connection().await?).await.map_err(StoreError::from)?;
    ensure!(
        status.is_extension_created,
        "the database has no Citus; run `CREATE EXTENSION citus` in it on each node, and add the workers"
    );
    let mut count = 0;
    for family in families() {
        let mut attempts_left = MAX_ATTEMPTS;
        count += loop {
            attempts_left -= 1;
            match distribute_family(database, &family).await {
                Err(error) if error.failure_kind() == FailureKind::Conflict && attempts_left > 0 => {}
                outcome => break outcome?,
            }
        };
    }
    Ok(count)
}

async fn distribute_family(database: &Database, family: &[Distribution]) -> Result<usize> {
    let mut transaction = database.transaction().await?;
    let is_distributed = statement("SELECT EXISTS (SELECT FROM pg_dist_partition WHERE logicalrelid = $1::regclass)");
    if is_distributed.bind(family[0].table.name()).rows::<Bool>().get_result(&mut *transaction).await? {
        return Ok(0);
    }
    // All locks are taken at once, because asking for more later would deadlock with the writers that wait by then.
    let lock = sql!("LOCK {tables}", tables = Sql::join(family.iter().map(|member| member.table), ", "));
    transaction.run(&lock).await?;
    for &Distribution { table, column, colocate_with } in family {
        tracing::info!(target: "llmgov::upgrade", "spreading {table} over the workers");
        let create = statement("SELECT create_distributed_table($1::regclass, $2, colocate_with => $3)");
        create.bind(table.name()).bind(column).bind(colocate_with).execute(&mut *transaction).await?;
    }
    // Citus would keep the coordinator's copy of the rows, where no purge or erasure reaches it.
    for member in family {
        let truncate = statement("SELECT truncate_local_data_after_distributing_table($1::regclass)");
        truncate.bind(member.table.name()).execute(&mut *transaction).await?;
    }
    transaction.commit().await?;
    Ok(family.len())
}

/// Fails unless every shard answers, so that work of many steps does not begin while a worker is down.
pub async fn check_all_shards_answer(connection: &mut Connection) -> Result<()> {
    statement("SELECT count(*) FROM runs WHERE occurred_at = 'epoch'").execute(connection).await?;
    Ok(())
}
