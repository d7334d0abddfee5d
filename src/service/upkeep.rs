//! Work that repeats in the background.

use std::{sync::Arc, time::Duration};

use chrono::{Days, Utc};

use super::{Result, Service};
use crate::store::{gateway, signals};

impl Service {
    /// Repeats `step` for good. A failure is logged when it begins and when it ends, not at each try.
    pub(super) fn every<F>(
        self: &Arc<Self>,
        milliseconds: u64,
        what: &'static str,
        step: impl Fn(Arc<Self>) -> F + Send + 'static,
    ) where
        F: Future<Output = Result<()>> + Send,
    {
        let service = self.clone();
        tokio::spawn(async move {
            let mut was_failing = false;
            loop {
                let outcome = step(service.clone()).await;
                match (&outcome, was_failing) {
                    (Err(error), false) => tracing::warn!("{what} fails: {error}"),
                    (Ok(()), true) => tracing::info!("{what} works again"),
                    _ => {}
                }
                was_failing = outcome.is_err();
                tokio::time::sleep(Duration::from_millis(milliseconds.max(if was_failing { 200 } else { 0 }))).await;
            }
        });
    }

    pub(super) async fn tidy_up(&self) -> Result<()> {
        // Made ahead, so that the first write after midnight does not wait for its partition.
        let days = [Utc::now().date_naive(), Utc::now().date_naive() + Days::new(1)];
        self.calls.prepare_days(days.to_vec()).await?;
        self.events.prepare_days(days.to_vec()).await?;
        let mut connection = self.background.connection().await?;
        signals::trim_pulses(&mut connection).await?;
        Ok(gateway::trim(&mut connection).await?)
    }
}
