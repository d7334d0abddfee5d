//! What telemetry and governance events have in common: how rows get in, and are listed.

use chrono::TimeDelta;
use diesel::sql_types::{Array, Integer};
use diesel_async::RunQueryDsl;

use super::{
    partitions::{MOST_DAYS_A_STATEMENT, end_of, start_of},
    rollups::{Range, Rollup, bounds},
};
use crate::{
    base::values::Timestamp,
    store::{
        Connection, Result,
        db::{
            paging::{Filter, Keyed, Period, Seek, Slice, TimeAndId},
            record::Reported,
            statement::Statement,
            unnest::Unnest,
        },
    },
};

/// Whether a row of `batch` is among the `stored`. Mostly all are, which spares the search.
const IS_NEW: &str =
    "((SELECT count(*) FROM stored) = cardinality($1) OR (occurred_at, id) IN (SELECT occurred_at, id FROM stored))";

/// What becomes of a row that was stored before.
#[derive(Clone, Copy, PartialEq)]
pub enum Resends {
    /// The whole statement fails. Not looking for them makes it a quarter faster.
    Fail,
    Skip,
}

impl Resends {
    /// The condition on a row of `batch`; `None` where all are new.
    pub(crate) fn is_new(self) -> Option<&'static str> {
        (self == Self::Skip).then_some(IS_NEW)
    }

    /// The first common tables of a statement, which put the new rows of `batch` into the log and its backlog.
    pub(crate) fn storing(self, sums: &Rollup, batch: &Unnest) -> String {
        let (on_resend, noting) = match self {
            Self::Fail => ("", batch.read_by(|rows| sums.noting(1, rows))),
            Self::Skip => ("ON CONFLICT DO NOTHING RETURNING *", sums.noting(1, "stored")),
        };
        format!("stored AS ({} {on_resend}), noted AS ({noting})", batch.insertion(sums.log.into()))
    }

    /// One small row: Postgres commits only once it has sent the result, which a frozen replica does not read.
    pub(crate) fn duplicates(self, batch: &Unnest) -> String {
        match self {
            Self::Fail => "SELECT '{}'::int[]".to_owned(),
            Self::Skip => {
                batch.read_by(|rows| format!("SELECT ARRAY(SELECT place - 1 FROM {rows} WHERE NOT {IS_NEW})"))
            }
        }
    }
}

/// A row on its way into a log.
pub trait Written: Reported + Send + Sync + Sized + 'static {
    const SUMS: &Rollup;

    /// A statement that stores the rows that are new, and ends with [`Resends::duplicates`].
    fn insertion<'a>(rows: &[&'a Self], resends: Resends) -> Statement<'a>;
}

/// The indexes of the rows that were stored before. The rows' keys must differ.
pub async fn insert<W: Written>(mut connection: &Connection, rows: &[&W], resends: Resends) -> Result<Vec<i32>> {
    if rows.is_empty() {
        return Ok(Vec::new());
    }
    Ok(W::insertion(rows, resends).prepared().rows::<Array<Integer>>().get_result(&mut connection).await?)
}

pub trait Log: Reported + Send + Sync + Sized + 'static {
    const SUMS: &Rollup;
    type Filter: Filter + Sync;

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

/// Looks at the latest days first, as planning takes time for each partition that might be needed.
pub async fn list<L: Log>(
    connection: &mut Connection,
    filter: &L::Filter,
    mut period: Period,
    page: &Seek<TimeAndId>,
) -> Result<Slice<L>> {
    let behind_cursor = page.after.as_ref().map(|(time, _)| **time + TimeDelta::microseconds(1));
    period.until = period.until.into_iter().chain(behind_cursor).min();
    let mut days = L::SUMS.log.days(connection, period).await?;
    let (terms, mut rows, mut stride) = (filter.terms(), Vec::new(), 2);
    while !days.is_empty() && rows.len() <= page.limit {
        let days = days.split_off(days.len().saturating_sub(stride));
        let stretches = match L::SUMS.is_indexed(&terms) {
            true => vec![(start_of(days[0]), end_of(days[days.len() - 1]))],
            false => L::SUMS.stretches_with(connection, &terms, &days).await?,
        };
        let (since, until) = bounds(period);
        let stretches = stretches.into_iter().map(|it| (it.0.max(since), it.1.min(until))).filter(|it| it.0 < it.1);
        fill(connection, filter, stretches.collect(), page, &mut rows).await?;
        stride = (stride * 8).min(MOST_DAYS_A_STATEMENT);
    }
    Ok(Slice::of(rows, page.limit))
}

/// Adds rows from the last of `stretches` backwards. While it finds none, it reads ever more stretches at once.
async fn fill<L: Log>(
    connection: &mut Connection,
    filter: &L::Filter,
    mut stretches: Vec<Range>,
    page: &Seek<TimeAndId>,
    rows: &mut Vec<L>,
) -> Result<()> {
    let mut at_once = 1;
    while !stretches.is_empty() && rows.len() <= page.limit {
        let read = stretches.split_off(stretches.len().saturating_sub(at_once));
        let period = Period { since: read.first().map(|it| it.0), until: read.last().map(|it| it.1) };
        let rest = Seek { after: page.after.clone(), limit: page.limit - rows.len() };
        let found = L::newest(connection, filter, period, &rest).await?;
        at_once = if found.is_empty() { 2 * at_once } else { 1 };
        rows.extend(found);
    }
    Ok(())
}
