//! The content window: old content is emptied, and its row stays.

use chrono::{DateTime, Utc};
use diesel::sql_types::BigInt;
use diesel_async::RunQueryDsl;

use super::batches::{Change, change_among, count_rows};
use crate::{
    policy::retention::Category,
    store::{
        Connection, Result,
        db::statement::statement,
        privacy::{
            encryption::{
                ANSWERS, ARGUMENTS, ContentColumn, EVALUATIONS, MESSAGES, RESUME_STATES, RUN_EVENTS, SKILL_AUDIT,
            },
            held::Held,
        },
    },
};

/// No index finds old content, as it would slow every write. A table is read once instead, and emptied so many blocks at a time.
const BLOCKS_A_STRETCH: i64 = 1_024;

/// A category's content, each with the condition that it is older than `$1` and not held.
fn due_in(category: Category) -> Vec<(&'static ContentColumn, String)> {
    let is_old = || "occurred_at < $1".to_owned();
    let of_runs = |state| {
        let run = format!("EXISTS (SELECT 1 FROM runs r WHERE r.id = run_id AND r.{state})");
        let answer = format!("{state} AND coalesce(patched_at, last_activity_at) < $1");
        vec![(&RUN_EVENTS, format!("{} AND {run}", is_old())), (&ANSWERS, answer)]
    };
    let columns = match category {
        Category::Conversation => vec![(&MESSAGES, is_old())],
        Category::AgentRun => of_runs("ended_at IS NOT NULL"),
        Category::Approval => {
            // What waits for a worker or a person could not go on without its content.
            let abandoned = (&RESUME_STATES, "status = 'running' AND last_activity_at < $1".to_owned());
            let settled = (&ARGUMENTS, "status <> 'pending' AND created_at < $1".to_owned());
            of_runs("ended_at IS NULL").into_iter().chain([abandoned, settled]).collect()
        }
        Category::Evaluation => vec![(&EVALUATIONS, is_old())],
        Category::SkillAudit => vec![(&SKILL_AUDIT, is_old())],
        Category::Telemetry | Category::Governance => Vec::new(),
    };
    let narrowed = |(column, is_old): (&'static ContentColumn, _)| {
        (column, Held::row_of(column.table).sparing(&format!("{} IS NOT NULL AND {is_old}", column.name)))
    };
    columns.into_iter().map(narrowed).collect()
}

/// How many pieces of content [`empty_older`] would empty.
pub async fn count_older_content(
    connection: &mut Connection,
    category: Category,
    cutoff: DateTime<Utc>,
) -> Result<i64> {
    let mut count = 0;
    for (column, due) in due_in(category) {
        count += count_rows(connection, column.table, &due, cutoff).await?;
    }
    Ok(count)
}

/// Says how many pieces of content it emptied.
pub async fn empty_older(connection: &mut Connection, category: Category, cutoff: DateTime<Utc>) -> Result<i64> {
    let mut count = 0;
    for (ContentColumn { table, name, .. }, due) in due_in(category) {
        let starts = statement(format!(
            "SELECT DISTINCT (ctid::text::point)[0]::bigint / {BLOCKS_A_STRETCH} * {BLOCKS_A_STRETCH} FROM {table} WHERE {due}"
        ));
        let starts: Vec<i64> = starts.bind(cutoff).rows::<BigInt>().load(connection).await?;
        let stretches =
            starts.iter().map(|start| format!("ctid >= '({start},0)' AND ctid < '({},0)'", start + BLOCKS_A_STRETCH));
        // The last look is for rows that an update has moved meanwhile.
        for stretch in stretches.chain(starts.first().map(|_| "true".to_owned())).collect::<Vec<_>>() {
            count += change_among(connection, (table, &stretch), &Change::Set(format!("{name} = NULL")), &due, cutoff)
                .await?;
        }
    }
    Ok(count)
}
