//! Decides when a table of pending deltas is aggregated into its sums, and when it is vacuumed.

use std::{
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::{Duration, Instant},
};

use tokio::sync::Mutex;

use crate::store::{self, telemetry::rollups::ROWS_PER_AGGREGATION};

pub struct AggregationSchedule {
    /// The deltas that this replica has written since it last aggregated.
    pending: AtomicUsize,
    rows_per_vacuum: usize,
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    last_at: Option<Instant>,
    rows_since_vacuum: usize,
}

impl AggregationSchedule {
    pub fn new(rows_per_vacuum: usize) -> Self {
        Self { pending: AtomicUsize::new(0), rows_per_vacuum, progress: Mutex::default() }
    }

    pub fn add_pending(&self, deltas: usize) {
        self.pending.fetch_add(deltas, Relaxed);
    }

    pub fn pending(&self) -> usize {
        self.pending.load(Relaxed)
    }

    /// Awaits `aggregate` if many deltas are pending or `interval` has passed. The interval also covers the deltas
    /// that a replica left behind when it died. `aggregate` returns how many rows it took.
    pub async fn run_if_due(
        &self,
        interval: Duration,
        aggregate: impl Future<Output = store::Result<usize>>,
        vacuum: impl Future<Output = store::Result<()>>,
    ) -> store::Result<()> {
        let mut progress = self.progress.lock().await;
        let written = self.pending();
        if written < ROWS_PER_AGGREGATION && progress.last_at.is_some_and(|last| last.elapsed() < interval) {
            return Ok(());
        }
        let aggregated = aggregate.await;
        // The count is lowered even after a failure, because backpressure must not stop the commits for good.
        self.pending.fetch_sub(written, Relaxed);
        progress.last_at = Some(Instant::now());
        progress.rows_since_vacuum += aggregated?.max(written);
        if progress.rows_since_vacuum >= self.rows_per_vacuum {
            progress.rows_since_vacuum = 0;
            vacuum.await?;
        }
        Ok(())
    }
}
