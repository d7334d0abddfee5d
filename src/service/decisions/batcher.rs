//! The decision batcher decides the questions whose facts must not change meanwhile. Questions that wait together share
//! one transaction and are decided in turn, so a busy budget or run is not limited to one question per commit.

use std::sync::Arc;

use futures_util::try_join;
use itertools::Itertools;
use tokio::sync::oneshot;

use super::{
    effects::{Effects, Mode},
    facts::{FactKeys, LoadedFacts},
    state::{Decide, Decisions, Request},
};
use crate::{
    service::{Error, Result, Work},
    store::{
        Connection, StoreError, approvals, budgets,
        db::{connection::keep_alive, locks::LockSpace},
        decisions::trails,
        telemetry::log,
    },
};

impl Decisions {
    /// Loads the facts that `keys` names and passes them to `decide`. Unless this is a simulation, it then commits the
    /// effects. `bytes` is about how much text `decide` has to search.
    pub(super) async fn decide_and_commit<T: Send + 'static>(
        &self,
        mode: Mode,
        fact_keys: FactKeys,
        bytes: usize,
        decide: impl FnOnce(&LoadedFacts) -> Result<(T, Effects)> + Send + 'static,
    ) -> Result<T> {
        if mode != Mode::Simulation && !fact_keys.is_empty() {
            let decide = |loaded: &LoadedFacts| decide(loaded).map(|(answer, effects)| (answer, vec![effects]));
            return Box::pin(self.decide_in_batch(vec![fact_keys], decide)).await;
        }
        let loaded = if fact_keys.is_empty() {
            LoadedFacts::empty(self.clock.now())
        } else {
            Box::pin(self.load_facts(&fact_keys)).await?
        };
        let (answer, effects) = Work::Decision.offload_if_large(bytes, move || decide(&loaded)).await?;
        if mode != Mode::Simulation {
            self.telemetry.write_events(effects.events).await?;
        }
        Ok(answer)
    }

    pub(super) async fn load_facts(&self, fact_keys: &FactKeys) -> Result<LoadedFacts> {
        let zone = self.snapshot.policy().settings.budget_time_zone;
        Ok(LoadedFacts::load(&mut *self.facts.connection().await?, &[fact_keys], zone, false, &self.clock).await?)
    }

    pub(super) async fn decide_in_batch<T: Send + 'static>(
        &self,
        fact_keys: Vec<FactKeys>,
        decide: impl FnOnce(&LoadedFacts) -> Result<(T, Vec<Effects>)> + Send + 'static,
    ) -> Result<T> {
        let (reply, answer) = oneshot::channel();
        let decide = Box::new(move |loaded: &LoadedFacts| {
            let (answer, effects) =
                decide(loaded).map_or_else(|error| (Err(error), Vec::new()), |(it, effects)| (Ok(it), effects));
            reply.send(answer).ok();
            effects
        });
        self.queue.submit(Request { fact_keys, decide }).await?.map_err(Error::Store)?;
        answer.await.or(Err(Error::Overloaded))?
    }

    /// Runs one batch after another for as long as the service does.
    pub(super) async fn run_batcher(self: Arc<Self>) {
        let answer = |requests: Vec<Request>| {
            let (decisions, count) = (self.clone(), requests.len());
            async move { vec![decisions.run_batch(requests).await.map_err(Arc::new); count] }
        };
        self.queue.serve(answer).await;
    }

    async fn run_batch(&self, requests: Vec<Request>) -> Result<(), StoreError> {
        let (fact_keys, decides): (Vec<_>, Vec<_>) = requests.into_iter().map(|it| (it.fact_keys, it.decide)).unzip();
        let fact_keys = fact_keys.into_iter().flatten().collect_vec();
        let locks = fact_keys.iter().flat_map(FactKeys::locks).collect_vec();
        let mut transaction = self.commits.keyed_transaction(LockSpace::Facts, locks.into_iter()).await?;
        let zone = self.snapshot.policy().settings.budget_time_zone;
        let mut loaded =
            LoadedFacts::load(&mut transaction, &fact_keys.iter().collect_vec(), zone, true, &self.clock).await?;
        if !loaded.balances.is_empty() {
            self.budgets.note_balances_read();
        }
        let decide_all = move || {
            let decided = |decide: Decide| {
                let effects = decide(&loaded);
                effects.iter().for_each(|effects| loaded.apply(effects));
                effects
            };
            (decides.into_iter().flat_map(decided).collect_vec(), loaded)
        };
        // Only tool calls have rules, which may take long enough to need the CPU pool.
        let has_calls = fact_keys.iter().any(|fact_keys| fact_keys.run.is_some() || fact_keys.call.is_some());
        let (effects, loaded) = match !has_calls || self.snapshot.policy().catalogue.rules.is_empty() {
            true => decide_all(),
            false => keep_alive(&mut transaction, Work::Decision.offload(decide_all)).await?,
        };
        self.write_effects(&mut transaction, &effects, &loaded).await?;
        transaction.commit().await
    }

    async fn write_effects(
        &self,
        connection: &mut Connection,
        effects: &[Effects],
        loaded: &LoadedFacts,
    ) -> Result<(), StoreError> {
        let events = effects.iter().flat_map(|it| &it.events).collect_vec();
        self.telemetry
            .create_event_partitions(events.iter().map(|event| event.occurred_at.date_naive()).dedup().collect())
            .await?;
        let decisions = effects.iter().filter_map(|it| Some(&it.trail.as_ref()?.0)).collect_vec();
        let states = decisions.iter().map(|it| &it.run).unique().filter_map(|run| loaded.runs.get(run)).collect_vec();
        try_join!(
            log::insert(connection, &events, log::OnDuplicate::Fail),
            trails::append(connection, &decisions, &states, self.clock.now())
        )?;
        let used = effects.iter().flat_map(|it| &it.used_approval).collect_vec();
        if !used.is_empty() {
            approvals::mark_used(connection, used, self.clock.now()).await?;
        }
        // One call can get two new approvals if the rules changed in between. The second replaces the first, so they are
        // inserted one by one.
        for new in effects.iter().filter_map(|it| it.new_approval.as_deref()) {
            approvals::insert(connection, &self.keys, new, self.clock.now()).await?;
        }
        let reservations = effects.iter().filter_map(|it| Some(&it.reservation.as_ref()?.0)).collect_vec();
        if !reservations.is_empty() {
            budgets::reserve(connection, &reservations).await?;
        }
        self.notifier
            .enqueue(connection, &effects.iter().flat_map(|it| &it.notifications).unique_by(|it| &it.id).collect_vec())
            .await
    }
}
