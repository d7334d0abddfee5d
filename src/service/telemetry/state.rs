//! The telemetry feature, which owns the writers of the two logs.

use std::sync::Arc;

use chrono::{Days, NaiveDate};

use super::writer::LogWriter;
use crate::{
    base::clock::Clock,
    domain::telemetry::events::GovernanceEvent,
    service::{
        Result,
        budgets::Budgets,
        catalogue::Snapshot,
        notifications::Notifier,
        runtime::{BackgroundTasks, Shared},
    },
    store::{
        self, Database,
        telemetry::{calls::ChargedCall, deduplication, signals},
    },
};

pub struct Telemetry {
    pub(super) database: Database,
    pub(super) background: Database,
    pub(super) clock: Clock,
    pub(super) snapshot: Arc<Snapshot>,
    pub(super) budgets: Arc<Budgets>,
    pub(super) notifier: Arc<Notifier>,
    pub(super) calls: Arc<LogWriter<ChargedCall>>,
    pub(super) events: Arc<LogWriter<GovernanceEvent>>,
}

impl Telemetry {
    pub fn new(shared: &Shared, budgets: &Arc<Budgets>, notifier: &Arc<Notifier>) -> Self {
        Self {
            database: shared.database.clone(),
            background: shared.background.clone(),
            clock: shared.clock.clone(),
            snapshot: shared.snapshot.clone(),
            budgets: budgets.clone(),
            notifier: notifier.clone(),
            calls: Arc::new(LogWriter::new(shared)),
            events: Arc::new(LogWriter::new(shared)),
        }
    }

    pub fn start(self: &Arc<Self>, tasks: &mut BackgroundTasks) {
        self.calls.start(tasks, "summing up calls");
        self.events.start(tasks, "summing up events");
        tasks.repeat(self, 60_000, "tidying up", |it| async move { it.tidy_up().await });
    }

    pub(crate) fn queued_calls(&self) -> usize {
        self.calls.queued_rows()
    }

    pub(crate) fn queued_events(&self) -> usize {
        self.events.queued_rows()
    }

    /// Commits the events of live decisions.
    pub(crate) async fn write_events(&self, events: Vec<GovernanceEvent>) -> Result<()> {
        self.events.write(events).await.map(drop)
    }

    /// Creates the partitions for events that a decision inserts in its own transaction.
    pub(crate) async fn create_event_partitions(&self, days: Vec<NaiveDate>) -> store::Result<()> {
        self.events.create_partitions(days).await
    }

    async fn tidy_up(&self) -> Result<()> {
        // Tomorrow's partitions are made ahead, so that the first write after midnight does not wait for one.
        let today = self.clock.now().date_naive();
        self.calls.create_partitions(vec![today, today + Days::new(1)]).await?;
        self.events.create_partitions(vec![today, today + Days::new(1)]).await?;
        let connection = &mut self.background.connection().await?;
        signals::trim_pulses(connection, self.clock.now()).await?;
        Ok(deduplication::trim(connection, self.clock.now()).await?)
    }
}
