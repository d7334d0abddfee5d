//! A purge gives way to those who write to its log. Dropping a day's files or deleting a batch slows their commits,
//! however it is locked, so it rests after each such step.

use std::time::{Duration, Instant};

use diesel::sql_types::BigInt;
use diesel_async::RunQueryDsl;

use crate::store::{Connection, Result, db::statement::statement, telemetry::rollups::Rollup};

const REST_FOR_WORK: u32 = 19;
const LONGEST_REST: Duration = Duration::from_secs(1);
/// After this it goes on at full speed, so that a large purge keeps up with the writers.
const MOST_REST: Duration = Duration::from_secs(120);

/// The default never rests.
#[derive(Default)]
pub struct Pace {
    backlog: String,
    /// The new rows in it after the last step, and when the next one began.
    last: Option<(i64, Instant)>,
    rest_left: Duration,
}

impl Pace {
    pub fn beside_writers_of(sums: &Rollup) -> Self {
        Self { backlog: sums.backlog(), last: None, rest_left: MOST_REST }
    }

    pub async fn rest(&mut self, connection: &mut Connection) -> Result<()> {
        if self.rest_left.is_zero() {
            return Ok(());
        }
        let count = statement(format!("SELECT count(*) FROM {} WHERE weight > 0", self.backlog));
        let count = count.rows::<BigInt>().get_result(connection).await?;
        if let Some((_, began)) = self.last.filter(|&(before, _)| before != count) {
            let rest = (began.elapsed() * REST_FOR_WORK).min(LONGEST_REST).min(self.rest_left);
            self.rest_left -= rest;
            tokio::time::sleep(rest).await;
        }
        self.last = Some((count, Instant::now()));
        Ok(())
    }
}
