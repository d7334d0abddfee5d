//! A table that writers only append to, and that is folded into sums many commits' worth at a time.

use diesel::sql_types::BigInt;
use diesel_async::{RunQueryDsl, SimpleAsyncConnection};

use super::{locks::Lock, statement::statement};
use crate::store::{Connection, Result};

const ROWS_A_STEP: usize = 100_000;

/// Deletes the rows that the backlog has now, in steps, and says how many they were. `then` gets each
/// step's rows as the table `taken`.
pub async fn fold(connection: &mut Connection, backlog: &str, lock: Lock, then: &str) -> Result<usize> {
    let count = statement(format!("SELECT count(*) FROM {backlog}")).rows::<BigInt>();
    let waiting = count.get_result::<i64>(connection).await? as usize;
    for left in (1..=waiting).rev().step_by(ROWS_A_STEP) {
        let some = match left > ROWS_A_STEP {
            true => format!("WHERE ctid = ANY (ARRAY(SELECT ctid FROM {backlog} LIMIT {ROWS_A_STEP}))"),
            false => String::new(),
        };
        // The planner takes a backlog for empty, as it mostly is, and would sort where it should hash.
        let step =
            format!("SET LOCAL enable_sort = off; WITH taken AS (DELETE FROM {backlog} {some} RETURNING *) {then}");
        connection.batch_execute(&lock.around(&step)).await?;
    }
    Ok(waiting)
}

/// Under load a backlog turns over far more often than autovacuum comes by.
pub async fn vacuum(connection: &mut Connection, backlog: &str) -> Result<()> {
    Ok(connection.batch_execute(&format!("VACUUM (SKIP_LOCKED) {backlog}")).await?)
}
