//! Shows logged decisions to the callers who may see them.

use std::sync::Arc;

use chrono::TimeDelta;

use crate::{
    base::{clock::Clock, input::Fault, values::Name},
    domain::{
        audit::TargetKind,
        decisions::{DecisionFilter, DecisionGrouping, DecisionQuery, LoggedDecision, VerdictCounts},
        paging::{Keyed, Period, Seek, Slice, TimeAndId},
    },
    policy::callers::Permission,
    service::{
        Caller, Error, Result,
        audit::AuditLog,
        feeds::{FeedPage, FeedRequest, Feeds},
        runtime::Shared,
    },
    store::{
        Database,
        decisions::{log, summary, trails},
        feeds::Feed,
        privacy::encryption::Keyring,
        telemetry::{self, partitions::MAX_DAYS_PER_STATEMENT},
    },
};

pub struct DecisionLog {
    pub(super) reports: Database,
    pub(super) clock: Clock,
    pub(super) keys: Arc<Keyring>,
    pub(super) audit: Arc<AuditLog>,
    feeds: Arc<Feeds>,
}

impl Caller {
    pub(super) fn visible_decisions(&self, filter: DecisionFilter) -> DecisionQuery {
        let sees_all_apps = self.may(Permission::Read) || self.may(Permission::Content);
        DecisionQuery {
            filter,
            only_app: (!sees_all_apps).then(|| self.app.clone()),
            only_actor: if sees_all_apps { self.actor_of_token() } else { self.bound_actor() }.cloned(),
            includes_anonymous: false,
            only_configurations: self.configurations().map(<[_]>::to_vec),
        }
    }
}

impl DecisionLog {
    pub fn new(shared: &Shared, audit: &Arc<AuditLog>, feeds: &Arc<Feeds>) -> Self {
        Self {
            reports: shared.reports.clone(),
            clock: shared.clock.clone(),
            keys: shared.keys.clone(),
            audit: audit.clone(),
            feeds: feeds.clone(),
        }
    }

    /// Lists decisions, newest first.
    pub async fn list(
        &self,
        caller: &Caller,
        filter: &DecisionFilter,
        period: Period,
        page: &Seek<TimeAndId>,
    ) -> Result<Slice<LoggedDecision>> {
        let (query, now) = (caller.visible_decisions(filter.clone()), self.clock.now());
        let found = telemetry::log::list(&mut *self.reports.connection().await?, &query, period, page, now).await?;
        self.show_arguments(caller, found).await
    }

    /// Lists a run's decisions, oldest first.
    pub async fn of_run(&self, caller: &Caller, run: &Name, page: &Seek<TimeAndId>) -> Result<Slice<LoggedDecision>> {
        let mut connection = self.reports.connection().await?;
        let state = trails::states(&connection, vec![run]).await?.pop().filter(|state| caller.sees_trail(state));
        let state = state.ok_or_else(|| Error::NotFound("run", run.clone()))?;
        let filter = DecisionFilter { run: Some(run.clone()), ..DecisionFilter::default() };
        let mut query = caller.visible_decisions(filter);
        if caller.owns((&state).into()) {
            // A decision without an actor belongs to the run's actor.
            (query.only_app, query.includes_anonymous) = (None, true);
        }
        let found = log::oldest_first(&mut connection, &query, Period::default(), page).await?;
        drop(connection);
        self.show_arguments(caller, found).await
    }

    pub async fn feed(&self, caller: &Caller, request: FeedRequest) -> Result<FeedPage<LoggedDecision>> {
        let query = caller.visible_decisions(DecisionFilter::default());
        let mut page = self.feeds.follow(Feed::Decisions, request, log::find, |row| query.is_visible(row)).await?;
        let shown = self.show_arguments(caller, Slice { rows: page.rows, next: None }).await?;
        page.positions.truncate(shown.rows.len());
        let end = shown.next.and(page.positions.last().copied()).unwrap_or(page.end);
        Ok(FeedPage { rows: shown.rows, positions: page.positions, end })
    }

    /// A summary that is counted from the rows covers the last day unless `period` has a start. Any other covers 30.
    pub async fn summary(
        &self,
        caller: &Caller,
        grouping: DecisionGrouping,
        filter: &DecisionFilter,
        period: Period,
        page: &Seek<<VerdictCounts as Keyed>::Key>,
    ) -> Result<Slice<VerdictCounts>> {
        let (query, now) = (caller.visible_decisions(filter.clone()), self.clock.now());
        let (reads_rows, end) = (summary::reads_rows(grouping, &query), period.until.unwrap_or(now).min(now));
        let since = period.since.unwrap_or(end - TimeDelta::days(if reads_rows { 1 } else { 30 }));
        if reads_rows && (end - since).num_days() > MAX_DAYS_PER_STATEMENT as i64 {
            let message = format!("must be at most {MAX_DAYS_PER_STATEMENT} days before the end of this summary");
            return Err(Fault::at_field("since", message).into());
        }
        Ok(summary::page(&self.reports, grouping, &query, Period { since: Some(since), ..period }, page, now).await?)
    }

    /// Adds the recorded arguments if the caller may see them, and records that in the audit log.
    async fn show_arguments(&self, caller: &Caller, mut page: Slice<LoggedDecision>) -> Result<Slice<LoggedDecision>> {
        if !caller.may(Permission::Content) || page.rows.iter().all(|row| row.argument_bytes.is_none()) {
            return Ok(page);
        }
        let _turn = self.audit.turn_to_read().await?;
        self.add_arguments(&mut page).await?;
        let shown = Vec::from_iter(page.rows.iter().filter(|row| row.arguments.is_some()).map(|row| &row.actor));
        if !shown.is_empty() {
            self.audit.record_reading(caller, TargetKind::Decisions, "", shown.into_iter().flatten()).await?;
        }
        Ok(page)
    }

    pub(crate) async fn add_arguments(&self, page: &mut Slice<LoggedDecision>) -> Result<()> {
        let mut connection = self.reports.connection().await?;
        let bytes = log::add_arguments(&mut connection, &self.keys, page).await?;
        connection.note_content_bytes(bytes);
        Ok(())
    }

    /// Lists decisions, oldest first and without their arguments.
    pub(crate) async fn in_order(
        &self,
        query: &DecisionQuery,
        period: Period,
        page: &Seek<TimeAndId>,
    ) -> Result<Slice<LoggedDecision>> {
        Ok(log::oldest_first(&mut *self.reports.connection().await?, query, period, page).await?)
    }
}
