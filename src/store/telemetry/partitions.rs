//! The two logs are partitioned by UTC day, so that a purge can drop whole days.

use chrono::{DateTime, Days, NaiveDate, NaiveTime, Utc};
use diesel::sql_types::Text;
use diesel_async::RunQueryDsl;

use crate::{
    base::vocabulary::vocabulary,
    policy::retention::Category,
    store::{
        Connection, Database, Result,
        db::{locks::Lock, paging::Period, statement::statement},
    },
};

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
    pub fn category(self) -> Category {
        [Category::Telemetry, Category::Governance][self as usize]
    }

    pub(crate) fn lock(self) -> Lock {
        Lock::Partitions(self as u8)
    }

    pub(crate) fn partition(self, day: NaiveDate) -> String {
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
    pub async fn create_day(self, database: &Database, day: NaiveDate) -> Result<()> {
        let (partition, start, end) = (self.partition(day), start_of(day), end_of(day));
        let mut transaction = database.transaction_under(self.lock()).await?;
        if !self.days(&mut transaction, Period { since: Some(start), until: Some(end) }).await?.is_empty() {
            return Ok(());
        }
        let create = format!(
            "CREATE TABLE {partition} (LIKE {self} INCLUDING ALL);
             ALTER TABLE {self} ATTACH PARTITION {partition} FOR VALUES FROM ('{start}') TO ('{end}')"
        );
        transaction.commit_after(&create).await
    }
}
