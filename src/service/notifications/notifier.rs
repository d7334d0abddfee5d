//! Queues notifications in the outbox, and delivers them from there.

use std::sync::Arc;

use futures_util::future::join_all;
use itertools::{Either, Itertools};

use super::webhook::{DELIVERY_TIMEOUT, Webhook};
use crate::{
    base::clock::Clock,
    service::{
        Error, Result,
        runtime::{BackgroundTasks, Shared},
    },
    store::{
        self, Connection, Database,
        notifications::{self, Notification},
    },
};

const MAX_PARALLEL_DELIVERIES: i64 = 32;

pub struct Notifier {
    background: Database,
    clock: Clock,
    webhook: Option<Webhook>,
}

impl Notifier {
    pub fn new(shared: &Shared, webhook: Option<Webhook>) -> Self {
        Self { background: shared.background.clone(), clock: shared.clock.clone(), webhook }
    }

    pub fn start(self: &Arc<Self>, tasks: &mut BackgroundTasks) {
        tasks.repeat(self, 250, "delivering notifications", |it| async move { it.deliver().await });
        tasks.repeat(self, 60_000, "trimming the outbox", |it| async move { it.trim().await });
    }

    pub(crate) fn is_enabled(&self) -> bool {
        self.webhook.is_some()
    }

    /// Puts notifications into the outbox, if there is anywhere to send them.
    pub(crate) async fn enqueue(
        &self,
        connection: &mut Connection,
        notifications: &[&Notification],
    ) -> store::Result<()> {
        if self.webhook.is_some() && !notifications.is_empty() {
            notifications::insert(connection, notifications, self.clock.now()).await?;
        }
        Ok(())
    }

    /// Sends all that is due. No database connection is kept while it waits for the receiver.
    async fn deliver(&self) -> Result<()> {
        let Some(webhook) = &self.webhook else { return Ok(()) };
        loop {
            let lease = DELIVERY_TIMEOUT.as_secs() as i64 + 5;
            let due = notifications::claim(
                &mut *self.background.connection().await?,
                MAX_PARALLEL_DELIVERIES,
                lease,
                self.clock.now(),
            )
            .await?;
            if due.is_empty() {
                return Ok(());
            }
            let outcomes = join_all(due.iter().map(|delivery| webhook.post(delivery, self.clock.now()))).await;
            let (delivered, failed) = (due.iter().zip(&outcomes)).partition_map(|(it, outcome)| {
                if outcome.is_ok() { Either::Left(&it.id) } else { Either::Right(&it.id) }
            });
            notifications::record_attempts(
                &mut *self.background.connection().await?,
                delivered,
                failed,
                self.clock.now(),
            )
            .await?;
            if let Some(Err(cause)) = outcomes.into_iter().reduce(Result::or) {
                return Err(Error::Undelivered(cause));
            }
        }
    }

    async fn trim(&self) -> Result<()> {
        if let given_up @ 1.. = notifications::trim(&mut *self.background.connection().await?, self.clock.now()).await?
        {
            tracing::warn!("gave up {given_up} notifications that could not be delivered");
        }
        Ok(())
    }
}
