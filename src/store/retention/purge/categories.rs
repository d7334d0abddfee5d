//! How the old rows of each retention category are counted and deleted.

use chrono::{DateTime, Utc};
use diesel::sql_types::{Nullable, Timestamptz};
use diesel_async::RunQueryDsl;

use super::{
    batches::{Batches, ROWS_A_BATCH, count_rows, delete_in_batches, some_rows},
    logs,
    pace::Pace,
    tables::tables_of,
};
use crate::{
    policy::retention::Category,
    store::{
        Connection, Database, Result,
        db::{paging::Period, statement::statement},
        privacy::held::{Held, any_hold},
        telemetry::{
            calls::CALL_SUMS,
            events::EVENT_SUMS,
            partitions::{end_of, start_of},
            rollups::Rollup,
        },
    },
};

fn log_of(category: Category) -> Option<&'static Rollup> {
    [&CALL_SUMS, &EVENT_SUMS].into_iter().find(|sums| sums.log.category() == category)
}

/// A category's rows in its first table.
struct Rows {
    table: &'static str,
    /// The condition that they meet.
    all: &'static str,
    /// The column that their age counts from.
    age: &'static str,
    /// The condition that those meet which are strictly older than `$1`.
    old: String,
}

fn rows_of(category: Category) -> Rows {
    let (all, age) = match category {
        Category::Conversation => ("true", "last_message_at"),
        Category::AgentRun => ("ended_at IS NOT NULL", "ended_at"),
        Category::Approval => ("ended_at IS NULL", "last_activity_at"),
        _ => ("true", "occurred_at"),
    };
    // A run of format 1 may have ended before its latest activity.
    let is_quiet = if category == Category::AgentRun { "AND last_activity_at < $1" } else { "" };
    Rows { table: tables_of(category)[0], all, age, old: format!("{all} AND {age} < $1 {is_quiet}") }
}

/// The tables that follow a category's window without counting among its rows, and what is older than `$1` in each.
fn companions_of(category: Category) -> &'static [(&'static str, &'static str)] {
    match category {
        // A run keeps its whole history for the rules until its last decision goes.
        Category::Governance => &[("trail_entries", "occurred_at < $1"), ("trails", "last_at < $1")],
        Category::Approval => &[("approvals", "call_digest IS NULL AND coalesce(used_at, expires_at) < $1")],
        _ => &[],
    }
}

/// How many rows are strictly older than `cutoff`, held or not.
pub async fn count_older(database: &Database, category: Category, cutoff: DateTime<Utc>) -> Result<i64> {
    let Rows { table, old, .. } = rows_of(category);
    match log_of(category) {
        Some(sums) => sums.count_before(database, cutoff).await,
        None => count_rows(&mut *database.connection().await?, table, &old, cutoff).await,
    }
}

/// How many of them a legal hold keeps.
pub async fn count_held(connection: &mut Connection, category: Category, cutoff: DateTime<Utc>) -> Result<i64> {
    let Rows { table, old, .. } = rows_of(category);
    let (held, period) = (Held::deletion_from(table).among(&old), Period { since: None, until: Some(cutoff) });
    match log_of(category) {
        _ if !any_hold(connection).await? => Ok(0),
        Some(sums) => logs::count_in_log(connection, sums, period, &held, cutoff).await,
        None => count_rows(connection, table, &held, cutoff).await,
    }
}

pub async fn oldest(connection: &mut Connection, category: Category) -> Result<Option<DateTime<Utc>>> {
    let Rows { table, all, age, .. } = rows_of(category);
    let stretches = match log_of(category) {
        Some(sums) => (sums.log.days(connection, Period::default()).await?.into_iter())
            .map(|day| format!("{age} >= '{}' AND {age} < '{}'", start_of(day), end_of(day)))
            .collect(),
        None => vec!["true".to_owned()],
    };
    for stretch in stretches {
        let oldest = statement(format!("SELECT min({age}) FROM {table} WHERE {all} AND {stretch}"))
            .rows::<Nullable<Timestamptz>>();
        if let Some(oldest) = oldest.get_result(connection).await? {
            return Ok(Some(oldest));
        }
    }
    Ok(None)
}

/// Deletes the rows that are strictly older than `cutoff` and not held, telling `deleted` of each committed step.
pub async fn delete_older(
    database: &Database,
    category: Category,
    cutoff: DateTime<Utc>,
    deleted: &mut (dyn FnMut(i64) + Send),
) -> Result<()> {
    for (table, condition) in companions_of(category) {
        let due = Held::deletion_from(table).sparing(condition);
        delete_in_batches(&mut *database.connection().await?, table, &due, cutoff).await?;
    }
    if let Some(sums) = log_of(category) {
        return logs::delete_older(database, sums, cutoff, deleted).await;
    }
    // A conversation or a run takes its messages or events along.
    let size = if tables_of(category).len() > 1 { 200 } else { ROWS_A_BATCH };
    let announcing = match category {
        Category::Evaluation => {
            "WITH announced AS (UPDATE revisions SET revision = revision + 1 WHERE subject = 'evaluations')"
        }
        _ => "",
    };
    let Rows { table, age, old, .. } = rows_of(category);
    // The open runs are in an index by their start.
    let order = if category == Category::Approval { "occurred_at" } else { age };
    let due = Held::deletion_from(table).sparing(&old);
    let connection = &mut database.connection().await?;
    let rows = some_rows(connection, table, &due, &format!("ORDER BY {order} LIMIT {size}")).await?;
    let batches =
        Batches { next: format!("{announcing} DELETE FROM {table} WHERE {rows}"), due: format!("{table} WHERE {due}") };
    batches.finish(connection, cutoff, &mut Pace::default(), deleted).await
}
