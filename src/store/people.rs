//! Finds and deletes what names one person.

use diesel::sql_types::{Bool, Text};
use diesel_async::RunQueryDsl;

use super::{
    Connection, Result,
    log::{self, Log, Selection},
    paging::Period,
    statement::statement,
};
use crate::policy::values::Name;

const RUNS: &str = "SELECT id FROM runs WHERE actor = $1 UNION SELECT run_id FROM run_events WHERE actor = $1";
const CONVERSATIONS: &str = "SELECT DISTINCT conversation_id FROM messages WHERE actor = $1";

/// The runs that name the person, themselves or in an event.
pub async fn runs(connection: &mut Connection, actor: &Name) -> Result<Vec<Name>> {
    Ok(statement(format!("{RUNS} ORDER BY 1")).bind(actor).rows::<Text>().load(connection).await?)
}

pub async fn conversations(connection: &mut Connection, actor: &Name) -> Result<Vec<Name>> {
    Ok(statement(format!("{CONVERSATIONS} ORDER BY 1")).bind(actor).rows::<Text>().load(connection).await?)
}

/// Says how many of them had ended, and how many had not.
pub async fn erase_runs(connection: &mut Connection, actor: &Name) -> Result<(i64, i64)> {
    let delete = statement(format!("DELETE FROM runs WHERE id IN ({RUNS}) RETURNING ended_at IS NOT NULL"));
    let have_ended: Vec<bool> = delete.bind(actor).rows::<Bool>().load(connection).await?;
    let ended = have_ended.iter().filter(|&&has_ended| has_ended).count();
    Ok((ended as i64, (have_ended.len() - ended) as i64))
}

pub async fn erase_conversations(connection: &mut Connection, actor: &Name) -> Result<i64> {
    delete(connection, &format!("conversations WHERE id IN ({CONVERSATIONS})"), actor).await
}

pub async fn erase_skill_audit(connection: &mut Connection, actor: &Name) -> Result<i64> {
    delete(connection, "skill_audit WHERE actor = $1", actor).await
}

/// A replica that finds a gap in the history reads the whole catalogue again.
pub async fn erase_history(connection: &mut Connection, actor: &Name) -> Result<i64> {
    delete(connection, "catalogue_changes WHERE kind = 'users' AND id = $1", actor).await
}

async fn delete(connection: &mut Connection, rows: &str, actor: &Name) -> Result<i64> {
    Ok(statement(format!("DELETE FROM {rows}")).bind(actor).execute(connection).await? as i64)
}

pub async fn erase_from_log<L: Log>(connection: &mut Connection, actor: &Name) -> Result<i64> {
    let mut erased = 0;
    for day in L::TABLE.days(connection, Period::default()).await? {
        if L::TABLE == super::partitions::LogTable::Events {
            super::events::forget_last_seen(connection, day, actor).await?;
        }
        while let rows @ 1.. = log::delete_batch::<L>(connection, day, Selection::OfActor(actor)).await? {
            erased += rows;
        }
    }
    Ok(erased)
}
