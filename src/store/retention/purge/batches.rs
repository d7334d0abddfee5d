//! Deletes or changes rows in batches, each of which commits on its own.

use std::time::Duration;

use diesel::sql_types::{BigInt, Bool, Text};
use diesel_async::RunQueryDsl;

use super::pace::Pace;
use crate::store::{
    Blame, Connection, Result, StoreError,
    db::statement::{Parameter, statement},
};

pub const ROWS_A_BATCH: usize = 2_000;
const PAUSE: Duration = Duration::from_millis(50);
const MOST_FRUITLESS_TRIES: usize = 600;

/// A statement that deletes or changes some rows, and the table with a `WHERE` for all that are due.
pub struct Batches {
    pub next: String,
    pub due: String,
}

impl Batches {
    /// Repeats the statement until no row is due; in both, `$1` is `value`. A batch that deletes nothing proves nothing:
    /// its rows may just have been written, or another purge or erasure may have taken just those.
    pub async fn finish(
        &self,
        connection: &mut Connection,
        value: impl Parameter + Copy,
        pace: &mut Pace,
        deleted: &mut (dyn FnMut(i64) + Send),
    ) -> Result<()> {
        let mut fruitless_tries = 0;
        let first_due = || statement(format!("SELECT true FROM {} LIMIT 1", self.due)).bind(value).rows::<Bool>();
        while !first_due().load::<bool>(connection).await?.is_empty() {
            loop {
                match statement(&self.next).bind(value).execute(connection).await.map_err(StoreError::from) {
                    Ok(count @ 1..) => deleted(count as i64),
                    Err(error) if error.blame() != Blame::Conflict => return Err(error),
                    _ => break,
                }
                fruitless_tries = 0;
                pace.rest(connection).await?;
            }
            if fruitless_tries == MOST_FRUITLESS_TRIES {
                return Err(StoreError::Busy("rows that are due stay locked by other work"));
            }
            if fruitless_tries > 0 {
                tokio::time::sleep(PAUSE).await;
            }
            fruitless_tries += 1;
        }
        Ok(())
    }
}

/// What is done to a row.
pub enum Change {
    Delete,
    /// The assignments of an `UPDATE`.
    Set(String),
}

impl Change {
    /// The statement up to its `WHERE`.
    pub fn of(&self, table: &str) -> String {
        match self {
            Self::Delete => format!("DELETE FROM {table}"),
            Self::Set(assignments) => format!("UPDATE {table} SET {assignments}"),
        }
    }
}

/// The condition for some of the rows that meet `condition`; `which` goes on from it, and limits them.
///
/// A row that is written after it was picked is passed over: what it goes by in other tables may have changed with it.
/// `condition` is asked again because on Citus the parts of a statement see the database one after another;
/// behind `IS TRUE` it is only a filter, and cannot become the outer side of a nested loop.
pub async fn some_rows(connection: &mut Connection, table: &str, condition: &str, which: &str) -> Result<String> {
    let key = statement(
        "SELECT string_agg(attname, ', ') FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY (indkey)
         WHERE indrelid = $1::regclass AND indisprimary",
    );
    let key: String = key.bind(table).rows::<Text>().get_result(connection).await?;
    Ok(format!(
        "({key}, xmin::text) IN (SELECT {key}, xmin::text FROM {table} WHERE {condition} {which}) AND ({condition}) IS TRUE"
    ))
}

/// Changes the rows that meet `condition`, in which `$1` is `value`, so that they no longer do. Says how many they were.
pub async fn change_in_batches(
    connection: &mut Connection,
    table: &str,
    change: &Change,
    condition: &str,
    value: impl Parameter + Copy,
) -> Result<i64> {
    change_among(connection, (table, "true"), change, condition, value).await
}

/// Looks only in one `part` of the table.
pub async fn change_among(
    connection: &mut Connection,
    (table, part): (&str, &str),
    change: &Change,
    condition: &str,
    value: impl Parameter + Copy,
) -> Result<i64> {
    let rows = some_rows(connection, table, condition, &format!("AND {part} LIMIT {ROWS_A_BATCH}")).await?;
    let (next, due) = (format!("{} WHERE {rows}", change.of(table)), format!("{table} WHERE {condition} AND {part}"));
    let mut count = 0;
    Batches { next, due }.finish(connection, value, &mut Pace::default(), &mut |rows| count += rows).await?;
    Ok(count)
}

pub async fn delete_in_batches(
    connection: &mut Connection,
    table: &str,
    condition: &str,
    value: impl Parameter + Copy,
) -> Result<i64> {
    change_in_batches(connection, table, &Change::Delete, condition, value).await
}

pub async fn count_rows(
    connection: &mut Connection,
    table: &str,
    condition: &str,
    value: impl Parameter,
) -> Result<i64> {
    let count = statement(format!("SELECT count(*) FROM {table} WHERE {condition}"));
    Ok(count.bind(value).rows::<BigInt>().get_result(connection).await?)
}
