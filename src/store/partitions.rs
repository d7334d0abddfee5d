//! The two logs are partitioned by UTC day, so that a purge can drop whole days.

use chrono::{DateTime, Days, NaiveDate, NaiveTime, Utc};
use diesel::sql_types::Text;
use diesel_async::{AsyncConnection, RunQueryDsl, SimpleAsyncConnection};

use super::{Connection, Result, locks::Lock, paging::Period, statement::statement};
use crate::policy::vocabulary::vocabulary;

/// A statement locks every index of each partition that it touches, and Postgres has room for
/// only so many locks.
pub const MOST_DAYS_A_STATEMENT: usize = 64;

vocabulary! {
    LogTable { Calls, Events }
}

pub fn start_of(day: NaiveDate) -> DateTime<Utc> {
    day.and_time(NaiveTime::MIN).and_utc()
}

pub fn end_of(day: NaiveDate) -> DateTime<Utc> {
    start_of(day + Days::new(1))
}

impl LogTable {
    pub(super) fn partition(self, day: NaiveDate) -> String {
        format!("{self}_{}", day.format("%Y%m%d"))
    }

    /// The days that have a partition and overlap `period`, oldest first.
    pub async fn days(self, connection: &mut Connection, period: Period) -> Result<Vec<NaiveDate>> {
        let names = statement(format!(
            "SELECT right(inhrelid::regclass::text, 8) FROM pg_inherits WHERE inhparent = '{self}'::regclass ORDER BY 1"
        ));
        let names: Vec<String> = names.rows::<Text>().load(connection).await?;
        let days = names.iter().filter_map(|name| NaiveDate::parse_from_str(name, "%Y%m%d").ok());
        let overlaps = |&day: &NaiveDate| {
            period.since.is_none_or(|since| since < end_of(day))
                && period.until.is_none_or(|until| start_of(day) < until)
        };
        Ok(days.filter(overlaps).collect())
    }

    /// Makes the table apart and then attaches it: `PARTITION OF` would stall inserts behind any reader.
    pub async fn create_day(self, connection: &mut Connection, day: NaiveDate) -> Result<()> {
        let (partition, start, end) = (self.partition(day), start_of(day), end_of(day));
        connection
            .transaction(async |connection| {
                Lock::Partitions(self).take(connection).await?;
                if self.days(connection, Period { since: Some(start), until: Some(end) }).await?.is_empty() {
                    let create = format!(
                        "SET LOCAL lock_timeout = '5s';
                         CREATE TABLE {partition} (LIKE {self} INCLUDING ALL);
                         ALTER TABLE {self} ATTACH PARTITION {partition} FOR VALUES FROM ('{start}') TO ('{end}')"
                    );
                    connection.batch_execute(&create).await?;
                }
                Ok(())
            })
            .await
    }
}
