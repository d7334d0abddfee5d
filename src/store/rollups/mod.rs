//! Sums by hour and by day, so that a report does not slow down as rows grow.
//!
//! The statement that inserts or deletes a log's rows also notes them in a backlog. Folding moves
//! the backlog into the sums, many commits' worth at a time, and a report folds before it reads.

mod fold;
mod histogram;
mod report;
mod tally;

use std::{borrow::Cow, pin::pin};

use chrono::{DateTime, DurationRound, TimeDelta, Utc};
use diesel::{deserialize::FromSqlRow, pg::Pg};
use futures_util::TryStreamExt;

pub use fold::{Tallies, fold, vacuum_backlog};
pub(super) use fold::{fold_in_transaction, forget_day, restate_last_seen};
pub use report::{Grouping, Totals, hours_with, report};
pub use tally::Tally;

use super::{Connection, Result, partitions::LogTable, statement::Statement};
use crate::policy::vocabulary::vocabulary;

vocabulary! {
    /// What sums are kept by. One at a time, since all combinations would be nearly as many as the rows.
    Dimension {
        AllCalls,
        Provider,
        Model,
        Shape,
        /// Configuration and operation.
        Route,
        Decision,
        /// The reason of a tool denial.
        Denial,
        /// Configuration and tool, of denials for the trust zone.
        ToolZone,
        /// Configuration and tool, of all other events.
        ToolOther,
        /// Configuration and source, of input context above the ceiling.
        ContextZone,
        /// All of an event's fields that have few values, together.
        Profile,
    }
}

vocabulary! {
    Span { Hour, Day }
}

impl Span {
    fn length(self) -> TimeDelta {
        match self {
            Self::Hour => TimeDelta::hours(1),
            Self::Day => TimeDelta::days(1),
        }
    }

    fn floor(self, time: DateTime<Utc>) -> DateTime<Utc> {
        time.duration_trunc(self.length()).unwrap_or(time)
    }

    fn ceil(self, time: DateTime<Utc>) -> DateTime<Utc> {
        time.duration_round_up(self.length()).unwrap_or(time)
    }
}

/// What the rollups need of a row, with a weight: 1 for a row that came, -1 for one that went.
pub trait Fact: FromSqlRow<Self::Sql, Pg> + Send + Sized + 'static {
    const TABLE: LogTable;
    const BACKLOG: &str;
    /// The backlog's columns after the weight, as selected from the log.
    const FROM_ROW: &str;
    /// The first of them counts every row once.
    const DIMENSIONS: &[Dimension];

    type Sql: 'static;

    fn occurred_at(&self) -> DateTime<Utc>;

    /// The key and subkey that it counts under, if it counts in this dimension.
    fn keys(&self, dimension: Dimension) -> Option<(&str, Cow<'_, str>)>;

    fn add_to(&self, tally: &mut Tally);

    /// Empties the backlog into `tallies`, and says how many rows it had.
    fn drain_backlog(connection: &mut Connection, tallies: &mut Tallies) -> impl Future<Output = Result<usize>> + Send;
}

pub(super) async fn for_each_fact<F: Fact>(
    connection: &mut Connection,
    query: Statement<'_>,
    mut visit: impl FnMut(F) + Send,
) -> Result<usize> {
    let mut rows = pin!(diesel_async::AsyncConnectionCore::load(connection, query.rows::<F::Sql>()).await?);
    let mut count = 0;
    while let Some(row) = rows.try_next().await? {
        visit(F::build_from_row(&row).map_err(diesel::result::Error::DeserializationError)?);
        count += 1;
    }
    Ok(count)
}
