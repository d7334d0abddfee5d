//! Tables of pending deltas. Writers only append to such a table, so they never wait for each other, and the deltas of
//! many commits are later aggregated into sums at once.

use diesel::sql_types::BigInt;
use diesel_async::{RunQueryDsl, SimpleAsyncConnection};

use super::{
    locks::Lock,
    sql::{Sql, sql},
    statement::statement,
};
use crate::store::{Connection, Result};

const ROWS_PER_STEP: usize = 100_000;

/// Deletes the deltas that are pending now, in steps, and returns how many there were. `add_to_sums` is the rest of
/// each step's statement, and reads the deleted rows from the CTE `taken`.
pub async fn aggregate(
    connection: &mut Connection,
    table: impl Into<Sql>,
    lock: Lock,
    add_to_sums: impl Into<Sql>,
) -> Result<usize> {
    let (table, add_to_sums): (Sql, Sql) = (table.into(), add_to_sums.into());
    let count = statement(sql!("SELECT count(*) FROM {table}", table)).rows::<BigInt>();
    let pending = count.get_result::<i64>(connection).await? as usize;
    for remaining in (1..=pending).rev().step_by(ROWS_PER_STEP) {
        let limit = match remaining > ROWS_PER_STEP {
            true => {
                sql!("WHERE ctid = ANY (ARRAY(SELECT ctid FROM {table} LIMIT {ROWS_PER_STEP}))", table, ROWS_PER_STEP)
            }
            false => Sql::default(),
        };
        // The planner assumes that the table is empty, as it usually is, and would sort where it should hash.
        let step = sql!(
            "SET LOCAL enable_sort = off; WITH taken AS (DELETE FROM {table} {limit} RETURNING *) {add_to_sums}",
            table,
            limit,
            add_to_sums
        );
        connection.batch_execute(lock.around(step).as_str()).await?;
    }
    Ok(pending)
}

/// Vacuums a table of pending deltas, whose rows are replaced under load far more often than autovacuum runs.
pub async fn vacuum(connection: &mut Connection, table: impl Into<Sql>) -> Result<()> {
    let vacuum = sql!("VACUUM (SKIP_LOCKED) {table}", table = table.into());
    Ok(connection.batch_execute(vacuum.as_str()).await?)
}
