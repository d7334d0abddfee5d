//! Deletes from the two logs: whole days where it can, and otherwise in batches.

use std::time::Duration;

use chrono::{DateTime, NaiveDate, Utc};

use super::{
    batches::{Batches, count_rows},
    pace::Pace,
};
use crate::store::{
    Blame, Connection, Database, Result,
    db::{paging::Period, statement::Parameter},
    privacy::held::{Held, any_hold},
    telemetry::{
        partitions::{MOST_DAYS_A_STATEMENT, end_of, start_of},
        rollups::Rollup,
    },
};

const ROWS_A_DELETE: i64 = 10_000;

pub async fn delete_older(
    database: &Database,
    sums: &Rollup,
    cutoff: DateTime<Utc>,
    deleted: &mut (dyn FnMut(i64) + Send),
) -> Result<()> {
    let days = sums.log.days(&mut *database.connection().await?, Period { since: None, until: Some(cutoff) }).await?;
    let (due, mut may_drop) = (Held::deletion_from(sums.log.into()).sparing("occurred_at < $1"), true);
    let mut pace = Pace::beside_writers_of(sums);
    for day in days {
        pace.rest(&mut *database.connection().await?).await?;
        if may_drop && end_of(day) <= cutoff {
            match drop_patiently(database, sums, day).await? {
                Dropping::Done(rows) => {
                    deleted(rows);
                    continue;
                }
                // A long reader, such as a backup. The next purge drops the emptied days.
                Dropping::Obstructed => may_drop = false,
                Dropping::Held => {}
            }
        }
        // Only with holds can a row be left that is older than a deleted one.
        if any_hold(&mut *database.connection().await?).await? {
            sums.restate_last_seen(database, day, &due, cutoff, crate::store::db::record::now()).await?;
        }
        delete_from_day(&mut *database.connection().await?, sums, day, &due, cutoff, &mut pace, deleted).await?;
    }
    sums.forget_weeks(&mut *database.connection().await?, cutoff).await
}

/// Deletes the day's rows that meet `condition`, in which `$1` is `value`, and takes them out of the sums.
pub async fn delete_from_day(
    connection: &mut Connection,
    sums: &Rollup,
    day: NaiveDate,
    condition: &str,
    value: impl Parameter + Copy,
    pace: &mut Pace,
    deleted: &mut (dyn FnMut(i64) + Send),
) -> Result<()> {
    let of_day = format!("{} WHERE occurred_at >= '{}' AND occurred_at < '{}'", sums.log, start_of(day), end_of(day));
    let (due, mut has_deleted) = (format!("{of_day} AND {condition}"), false);
    let next = format!(
        "WITH gone AS (
             DELETE FROM {due} AND occurred_at <= (
                 SELECT max(occurred_at) FROM (SELECT occurred_at FROM {due} ORDER BY 1 LIMIT {ROWS_A_DELETE}) oldest
             ) RETURNING *
         ) {}",
        sums.noting(-1, "gone")
    );
    let mut count = |rows| {
        has_deleted = true;
        deleted(rows);
    };
    Batches { next, due }.finish(connection, value, pace, &mut count).await?;
    if has_deleted { sums.delete_empty_cells(connection, day, crate::store::db::record::now()).await } else { Ok(()) }
}

/// Counts the rows that meet `condition` on the days that overlap `period`.
pub async fn count_in_log(
    connection: &mut Connection,
    sums: &Rollup,
    period: Period,
    condition: &str,
    value: impl Parameter + Copy,
) -> Result<i64> {
    let mut count = 0;
    for days in sums.log.days(connection, period).await?.chunks(MOST_DAYS_A_STATEMENT) {
        let (since, until) = (start_of(days[0]), end_of(days[days.len() - 1]));
        let within = format!("occurred_at >= '{since}' AND occurred_at < '{until}' AND {condition}");
        count += count_rows(connection, sums.log.into(), &within, value).await?;
    }
    Ok(count)
}

enum Dropping {
    /// With the rows that the day had.
    Done(i64),
    Held,
    /// Readers stay in the way. Inserts would queue behind a longer wait, and batches can do the work instead.
    Obstructed,
}

async fn drop_patiently(database: &Database, sums: &Rollup, day: NaiveDate) -> Result<Dropping> {
    for pause_ms in [100, 300, 900, 0] {
        match drop_day(database, sums, day).await {
            Err(error) if error.blame() == Blame::Conflict => tokio::time::sleep(Duration::from_millis(pause_ms)).await,
            outcome => return outcome,
        }
    }
    Ok(Dropping::Obstructed)
}

/// Drops a day with its sums, unless one of its rows is held.
async fn drop_day(database: &Database, sums: &Rollup, day: NaiveDate) -> Result<Dropping> {
    let (partition, locks) =
        (sums.log.partition(day), [sums.log.lock(), sums.lock()].map(|lock| lock.waiting_sql().to_string()));
    let first = format!("{}; SET LOCAL lock_timeout = '100ms'; LOCK TABLE {partition} IN SHARE MODE", locks.join("; "));
    let mut transaction = database.transaction_with(&first).await?;
    // Counted, since in search of just one the planner would pass the indexes by.
    let held = Held::deletion_from(sums.log.into()).among("occurred_at < $1");
    if count_rows(&mut transaction, partition.as_str(), &held, end_of(day)).await? > 0 {
        return Ok(Dropping::Held);
    }
    let rows = sums.forget_day(&mut transaction, day).await?;
    // It locks the whole log, so the commit does not wait for another word from this replica.
    transaction.commit_after(&format!("DROP TABLE {partition}")).await?;
    Ok(Dropping::Done(rows))
}
