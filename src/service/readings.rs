//! Reads the routing signals and the budgets' usage into the snapshot.

use std::{sync::Arc, time::Instant};

use chrono::{DateTime, Utc};

use super::{Result, Service};
use crate::{
    policy::{
        routing::Signals,
        spending::{Calendar, Span, Spending},
    },
    store::{self, calls::CallFact, ledger, revisions::Subject, rollups, signals},
};

/// What the snapshot's figures were read at, so that each is read again only when it has changed.
#[derive(Default)]
pub(super) struct Readings {
    evaluations: Option<i64>,
    recent: Option<i64>,
    settled: Option<i64>,
    settled_before: DateTime<Utc>,
    /// A backfill changes the settled part all the time, and a month can be slow to sum.
    settled_rests_until: Option<Instant>,
}

impl Service {
    /// Brings the snapshot up to every call that has been acknowledged.
    pub(super) async fn catch_up_readings(&self) -> Result<()> {
        rollups::fold::<CallFact>(&mut *self.database.connection().await?).await?;
        self.take_readings().await
    }

    pub(super) async fn take_readings(&self) -> Result<()> {
        let mut last = self.readings.lock().await;
        let connection = &mut self.background.connection().await?;
        let (policy, revisions) = (self.policy(), store::revisions::all(connection).await?);
        let revision = |subject| revisions.get(&subject).copied();

        let quality = match revision(Subject::Evaluations) == last.evaluations {
            true => policy.signals.quality.clone(),
            false => signals::quality(connection).await?,
        };
        let signals = Arc::new(Signals { quality, health: signals::health(connection).await? });
        self.update_policy(|policy| policy.signals = signals.clone());
        last.evaluations = revision(Subject::Evaluations);

        let now = Utc::now();
        let (calendar, boundary) = (Calendar::at(now, policy.settings.budget_time_zone), ledger::settled_before(now));
        let has_moved = (calendar, boundary) != (policy.spending.calendar, last.settled_before);
        let is_rested = last.settled_rests_until.is_none_or(|until| Instant::now() >= until);
        let rereads_settled = has_moved || (is_rested && revision(Subject::SettledLedger) != last.settled);
        if !rereads_settled
            && revision(Subject::Ledger) == last.recent
            && revision(Subject::SettledLedger) == last.settled
        {
            return Ok(());
        }
        let started = Instant::now();
        let settled = match rereads_settled {
            true => Arc::new(ledger::totals(connection, calendar, Span { end: boundary, ..calendar.month }).await?),
            false => policy.spending.settled.clone(),
        };
        let rest = started.elapsed() * 4;
        let recent = ledger::totals(connection, calendar, Span { start: boundary, ..calendar.month }).await?;
        let spending = Arc::new(Spending { calendar, settled, recent });
        self.update_policy(|policy| policy.spending = spending.clone());
        last.recent = revision(Subject::Ledger);
        if rereads_settled {
            (last.settled, last.settled_before) = (revision(Subject::SettledLedger), boundary);
            last.settled_rests_until = Some(Instant::now() + rest);
        }
        Ok(())
    }
}
