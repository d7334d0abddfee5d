//! Work that repeats in the background.

use std::{sync::Arc, time::Duration};

use chrono::{Days, Utc};
use tokio::task::JoinSet;

use crate::{
    service::{Result, Service},
    store::{
        budgets,
        decisions::gateway,
        notifications,
        telemetry::{deduplication, signals},
    },
};

const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(200);

impl Service {
    /// Starts the loops that keep this replica current. They end when the set is dropped.
    pub fn start_background_work(self: &Arc<Self>) -> JoinSet<()> {
        let mut loops = JoinSet::new();
        loops.spawn(self.every(100, "reading the settings", |it| async move {
            it.follow_settings_file().await;
            Ok(())
        }));
        loops.spawn(self.every(500, "remembering the settings", |it| async move { it.keep_settings_shared().await }));
        loops.spawn(self.every(200, "following the database", |it| async move { it.follow_database().await }));
        loops.spawn(self.every(1_000, "reading the signals", |it| async move { it.take_readings().await }));
        loops.spawn(self.clone().work_docket());
        let (for_runs, for_conversations) = (self.clone(), self.clone());
        loops.spawn(async move { for_runs.run_writes.work(&for_runs).await });
        loops.spawn(async move { for_conversations.conversation_writes.work(&for_conversations).await });
        loops.spawn(self.every(50, "summing up calls", |it| async move { it.calls.fold_if_due(&it.background).await }));
        loops.spawn(self.every(
            50,
            "summing up events",
            |it| async move { it.events.fold_if_due(&it.background).await },
        ));
        loops.spawn(self.every(100, "summing up the ledger", |it| async move { it.fold_ledger_if_due().await }));
        loops.spawn(self.every(700, "reading balances", |it| async move { it.refresh_balances().await }));
        loops.spawn(self.every(1_000, "reviewing budgets", |it| async move { it.review_budgets().await }));
        loops.spawn(self.every(
            200,
            "waking those who wait for approvals",
            |it| async move { it.wake_waiters().await },
        ));
        loops.spawn(self.every(1_000, "closing expired approvals", |it| async move { it.sweep_approvals().await }));
        loops.spawn(self.every(250, "delivering notifications", |it| async move { it.deliver_notifications().await }));
        loops.spawn(self.every(60_000, "tidying up", |it| async move { it.tidy_up().await }));
        loops
    }

    /// Repeats `step` for good. A failure is logged when it begins and when it ends, not at each try.
    fn every<Step, F>(
        self: &Arc<Self>,
        milliseconds: u64,
        what: &'static str,
        step: Step,
    ) -> impl Future<Output = ()> + use<Step, F>
    where
        Step: Fn(Arc<Self>) -> F,
        F: Future<Output = Result<()>>,
    {
        let (service, pause) = (self.clone(), Duration::from_millis(milliseconds));
        async move {
            let mut was_failing = false;
            loop {
                let outcome = step(service.clone()).await;
                match (&outcome, was_failing) {
                    (Err(error), false) => tracing::warn!("{what} fails: {error}"),
                    (Ok(()), true) => tracing::info!("{what} works again"),
                    _ => {}
                }
                was_failing = outcome.is_err();
                tokio::time::sleep(if was_failing { pause.max(PAUSE_AFTER_FAILURE) } else { pause }).await;
            }
        }
    }

    async fn tidy_up(&self) -> Result<()> {
        // Made ahead, so that the first write after midnight does not wait for its partition.
        let days = [Utc::now().date_naive(), Utc::now().date_naive() + Days::new(1)];
        self.calls.prepare_days(days.to_vec()).await?;
        self.events.prepare_days(days.to_vec()).await?;
        let connection = &mut self.background.connection().await?;
        signals::trim_pulses(connection).await?;
        deduplication::trim(connection).await?;
        budgets::trim_reservations(connection, crate::store::db::record::now()).await?;
        if let given_up @ 1.. = notifications::trim(connection, crate::store::db::record::now()).await? {
            tracing::warn!("gave up {given_up} notifications that could not be delivered");
        }
        Ok(gateway::trim(connection).await?)
    }
}
