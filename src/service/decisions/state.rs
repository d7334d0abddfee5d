//! The decisions feature.

use std::sync::Arc;

use super::{
    effects::Effects,
    facts::{FactKeys, LoadedFacts},
};
use crate::{
    base::clock::Clock,
    service::{
        budgets::Budgets,
        catalogue::Snapshot,
        notifications::Notifier,
        runtime::{BackgroundTasks, GroupCommit, Metrics, QueueLimits, Queued, Shared},
        telemetry::Telemetry,
    },
    store::{Database, StoreError, privacy::encryption::Keyring},
};

/// Decides one request from the loaded facts, and returns the effects. It sends the answer back by itself.
pub(super) type Decide = Box<dyn FnOnce(&LoadedFacts) -> Vec<Effects> + Send>;

/// A request that waits for the decision batcher.
pub(super) struct Request {
    pub fact_keys: Vec<FactKeys>,
    pub decide: Decide,
}

impl Queued for Request {
    type Answer = Result<(), Arc<StoreError>>;
}

pub struct Decisions {
    pub(super) facts: Database,
    pub(super) background: Database,
    pub(super) clock: Clock,
    pub(super) keys: Arc<Keyring>,
    pub(super) snapshot: Arc<Snapshot>,
    pub(super) metrics: Arc<Metrics>,
    pub(super) budgets: Arc<Budgets>,
    pub(super) notifier: Arc<Notifier>,
    pub(super) telemetry: Arc<Telemetry>,
    pub(super) queue: GroupCommit<Request>,
    pub(super) commits: Database,
}

impl Decisions {
    pub fn new(shared: &Shared, budgets: &Arc<Budgets>, notifier: &Arc<Notifier>, telemetry: &Arc<Telemetry>) -> Self {
        Self {
            facts: shared.facts.clone(),
            background: shared.background.clone(),
            clock: shared.clock.clone(),
            keys: shared.keys.clone(),
            snapshot: shared.snapshot.clone(),
            metrics: shared.metrics.clone(),
            budgets: budgets.clone(),
            notifier: notifier.clone(),
            telemetry: telemetry.clone(),
            queue: GroupCommit::new(QueueLimits::default()),
            commits: shared.commit_pool(1),
        }
    }

    pub fn start(self: &Arc<Self>, tasks: &mut BackgroundTasks) {
        tasks.spawn(self.clone().run_batcher());
        tasks.repeat(self, 60_000, "trimming gateway requests", |it| async move { it.trim_gateway_requests().await });
    }
}
