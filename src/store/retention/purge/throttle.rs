//! Throttles a purge while others write to its log. Dropping a day's files or deleting a batch slows the writers'
//! commits whatever locks it takes, so the purge pauses after each such step.

use std::time::{Duration, Instant};

use diesel::sql_types::BigInt;
use diesel_async::RunQueryDsl;

use crate::store::{
    Connection, Result,
    db::{
        sql::{Sql, sql},
        statement::statement,
    },
    telemetry::rollups::Rollup,
};

/// A pause is this many times as long as the step before it, so the purge works for a twentieth of the time.
const PAUSE_TO_WORK_RATIO: u32 = 19;
const MAX_PAUSE: Duration = Duration::from_secs(1);
/// After pausing this long in all, a purge runs at full speed, so that a large one keeps up with the writers.
const MAX_TOTAL_PAUSE: Duration = Duration::from_secs(120);

pub struct Throttle {
    /// The table of the log's pending deltas. A change in its number of rows shows that others are writing.
    deltas_table: Sql,
    /// The number of pending deltas when the latest step began, and the time at which it began.
    latest_step: Option<(i64, Instant)>,
    pause_left: Duration,
}

impl Throttle {
    /// Returns a throttle that never pauses.
    pub fn none() -> Self {
        Self { deltas_table: Sql::default(), latest_step: None, pause_left: Duration::ZERO }
    }

    pub fn for_writers_of(rollup: &Rollup) -> Self {
        let deltas_table = rollup.deltas_table();
        Self { deltas_table, latest_step: None, pause_left: MAX_TOTAL_PAUSE }
    }

    /// Pauses if others have written to the log since the previous call.
    pub async fn pause(&mut self, connection: &mut Connection) -> Result<()> {
        if self.pause_left.is_zero() {
            return Ok(());
        }
        let count = statement(sql!("SELECT count(*) FROM {table} WHERE weight > 0", table = self.deltas_table));
        let count = count.rows::<BigInt>().get_result(connection).await?;
        if let Some((count_before, began)) = self.latest_step
            && count_before != count
        {
            let pause = (began.elapsed() * PAUSE_TO_WORK_RATIO).min(MAX_PAUSE).min(self.pause_left);
            self.pause_left -= pause;
            tokio::time::sleep(pause).await;
        }
        self.latest_step = Some((count, Instant::now()));
        Ok(())
    }
}
