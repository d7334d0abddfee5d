//! What telemetry and governance events have in common: how rows get in, are listed, and leave.

use chrono::{DateTime, NaiveDate, TimeDelta, Utc};
use diesel::sql_types::{Text, Timestamptz};
use diesel_async::{AsyncConnection, RunQueryDsl, SimpleAsyncConnection};

use super::{
    Connection, Result, StoreError,
    locks::Lock,
    paging::{Keyed, Period, Seek, Slice, TimeAndId},
    partitions::{LogTable, MOST_DAYS_A_STATEMENT, end_of, start_of},
    record::Reported,
    rollups::{self, Fact},
    statement::{Statement, statement},
};
use crate::policy::values::{Name, Timestamp};

const ROWS_A_DELETE: i64 = 10_000;

pub trait Log: Reported + Send + Sync + Sized + 'static {
    const TABLE: LogTable = Self::Fact::TABLE;
    /// What the rollups need of a row.
    type Fact: Fact;
    type Filter: Sync;

    /// A statement that stores the rows that are new, notes them in the backlog, and returns their keys.
    fn insertion<'a>(rows: &[&'a Self]) -> Statement<'a>;

    /// The newest rows of `period` behind the cursor, one more than the limit.
    fn newest(
        connection: &mut Connection,
        filter: &Self::Filter,
        period: Period,
        page: &Seek<TimeAndId>,
    ) -> impl Future<Output = Result<Vec<Self>>> + Send;
}

impl<L: Log> Keyed for L {
    type Key = TimeAndId;

    fn key(&self) -> TimeAndId {
        let (id, time) = self.identity();
        (Timestamp(**time), (**id).clone())
    }
}

/// The keys of the rows that were not stored before.
pub async fn insert<L: Log>(connection: &mut Connection, rows: &[&L]) -> Result<Vec<(DateTime<Utc>, Name)>> {
    Ok(L::insertion(rows).prepared().rows::<(Timestamptz, Text)>().load(connection).await?)
}

/// Looks at the latest days first, as planning takes time for each partition that might be needed.
pub async fn list<L: Log>(
    connection: &mut Connection,
    filter: &L::Filter,
    mut period: Period,
    page: &Seek<TimeAndId>,
) -> Result<Slice<L>> {
    let behind_cursor = page.after.as_ref().map(|(time, _)| **time + TimeDelta::microseconds(1));
    period.until = period.until.into_iter().chain(behind_cursor).min();
    let mut days = L::TABLE.days(connection, period).await?;
    let (mut rows, mut stride) = (Vec::new(), 2);
    while !days.is_empty() && rows.len() <= page.limit {
        let stretch = days.split_off(days.len().saturating_sub(stride));
        let since = period.since.max(stretch.first().copied().map(start_of));
        let rest = Seek { after: page.after.clone(), limit: page.limit - rows.len() };
        rows.extend(L::newest(connection, filter, Period { since, ..period }, &rest).await?);
        period.until = since;
        stride = (stride * 8).min(MOST_DAYS_A_STATEMENT);
    }
    Ok(Slice::of(rows, page.limit))
}

/// Which rows of a day to delete.
#[derive(Clone, Copy)]
pub enum Selection<'a> {
    OlderThan(DateTime<Utc>),
    OfActor(&'a Name),
}

/// Deletes one batch and takes it out of the rollups. Says how many rows went; 0 means none are left.
pub async fn delete_batch<L: Log>(
    connection: &mut Connection,
    day: NaiveDate,
    selection: Selection<'_>,
) -> Result<i64> {
    let (table, backlog, facts) = (L::TABLE, L::Fact::BACKLOG, L::Fact::FROM_ROW);
    let of_day = "occurred_at >= $1 AND occurred_at < $2";
    let delete = |condition: &str| {
        let sql = format!(
            "WITH gone AS (
                 DELETE FROM {table} WHERE {of_day}
                 AND ctid = ANY (ARRAY(SELECT ctid FROM {table} WHERE {of_day} AND {condition} LIMIT {ROWS_A_DELETE}))
                 RETURNING *
             )
             INSERT INTO {backlog} SELECT -1, {facts} FROM gone"
        );
        statement(sql).bind(start_of(day)).bind(end_of(day))
    };
    let deleted = match selection {
        Selection::OlderThan(cutoff) => delete("occurred_at < $3").bind(cutoff),
        Selection::OfActor(actor) => delete("actor = $3").bind(actor),
    };
    let deleted = deleted.execute(connection).await?;
    if deleted > 0 {
        rollups::fold::<L::Fact>(connection).await?;
    }
    Ok(deleted as i64)
}

/// Drops a day with its rollups in one transaction, and says how many rows it had. `None` if readers
/// are in the way: inserts would queue behind a longer wait, and batches can do the work instead.
pub async fn drop_day<L: Log>(connection: &mut Connection, day: NaiveDate) -> Result<Option<i64>> {
    let (table, partition) = (L::TABLE, L::TABLE.partition(day));
    let dropping = connection.transaction::<_, StoreError, _>(async |connection| {
        Lock::Partitions(table).take(connection).await?;
        Lock::Rollups(table).take(connection).await?;
        connection
            .batch_execute(&format!("SET LOCAL lock_timeout = '100ms'; LOCK TABLE {partition} IN SHARE MODE"))
            .await?;
        let rows = rollups::forget_day::<L::Fact>(connection, day).await?;
        // Last, since it locks the whole log until the commit.
        connection.batch_execute(&format!("DROP TABLE {partition}")).await?;
        Ok(rows)
    });
    match dropping.await {
        Err(error) if error.is_contention() => Ok(None),
        dropped => dropped.map(Some),
    }
}
