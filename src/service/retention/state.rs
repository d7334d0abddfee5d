//! The retention feature.

use std::sync::Arc;

use crate::{
    base::clock::Clock,
    policy::jobs::JOBS,
    service::{Result, catalogue::Snapshot, notifications::Notifier, runtime::Shared, settings::SettingsWatcher},
    store::{self, Database},
};

/// The purge jobs.
pub struct Jobs {
    pub(super) database: Database,
    pub(super) purges: Database,
    pub(super) clock: Clock,
    pub(super) snapshot: Arc<Snapshot>,
    pub(super) settings: Arc<SettingsWatcher>,
    pub(super) notifier: Arc<Notifier>,
}

impl Jobs {
    pub fn new(shared: &Shared, settings: &Arc<SettingsWatcher>, notifier: &Arc<Notifier>) -> Self {
        Self {
            database: shared.database.clone(),
            purges: shared.purges.clone(),
            clock: shared.clock.clone(),
            snapshot: shared.snapshot.clone(),
            settings: settings.clone(),
            notifier: notifier.clone(),
        }
    }

    pub(crate) async fn register(&self) -> Result<()> {
        for job in JOBS.iter() {
            store::retention::jobs::register(&mut *self.database.connection().await?, job.name, self.clock.now())
                .await?;
        }
        Ok(())
    }
}
