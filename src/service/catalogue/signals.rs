//! Keeps the snapshot's routing signals, which are provider health and model quality, up to date.

use std::{sync::Arc, time::Instant};

use tokio::sync::Mutex;

use super::snapshot::{Snapshot, has_same_models};
use crate::{
    base::clock::Clock,
    policy::routing::Signals,
    service::{
        Result,
        runtime::{BackgroundTasks, Shared},
    },
    store::{Database, db::revisions::Subject, telemetry::signals},
};

#[derive(Default)]
struct QualityReading {
    /// The revisions of the evaluations and of the catalogue at which quality was last read.
    revisions: Option<(i64, i64)>,
    /// The earliest time to read quality again. Many evaluation sets are slow to read, so reading is limited to a fifth
    /// of the time.
    not_before: Option<Instant>,
}

pub struct RoutingSignals {
    background: Database,
    snapshot: Arc<Snapshot>,
    clock: Clock,
    last_quality: Mutex<QualityReading>,
}

impl RoutingSignals {
    pub fn new(shared: &Shared) -> Self {
        Self {
            background: shared.background.clone(),
            snapshot: shared.snapshot.clone(),
            clock: shared.clock.clone(),
            last_quality: Mutex::default(),
        }
    }

    pub fn start(self: &Arc<Self>, tasks: &mut BackgroundTasks) {
        tasks.repeat(self, 1_000, "reading the signals", |it| async move { it.refresh().await });
    }

    /// Updates provider health from the calls stored so far. Model quality is read again only if the evaluations or the
    /// catalogue have changed.
    pub async fn refresh(&self) -> Result<()> {
        let mut last = self.last_quality.lock().await;
        let (policy, connection) = (self.snapshot.policy(), &mut self.background.connection().await?);
        let revisions = Some((Subject::Evaluations.revision(connection).await?, policy.catalogue.revision));
        let started = Instant::now();
        let signals = if revisions != last.revisions && last.not_before < Some(started) {
            let signals = self.snapshot.read_signals(connection, &policy.catalogue).await?;
            *last = QualityReading { revisions, not_before: Some(started + started.elapsed() * 5) };
            signals
        } else {
            let health =
                signals::health(connection, policy.catalogue.providers.keys().collect(), self.clock.now()).await?;
            Signals { health, quality: policy.signals.quality.clone() }
        };
        let signals = Arc::new(signals);
        self.snapshot.update(|current| {
            if has_same_models(&current.catalogue, &policy.catalogue) {
                current.signals = signals.clone();
            }
        });
        Ok(())
    }
}
