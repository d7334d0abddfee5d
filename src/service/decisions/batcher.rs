//! Decides the questions whose facts must not change under them. Those that wait together share one
//! transaction, in which they are decided in turn, so a busy budget or run is not held to one commit each.

use std::{sync::Arc, time::Duration};

use futures_util::try_join;
use itertools::Itertools;
use tokio::sync::oneshot;

use super::{
    effects::{Effects, Mode},
    facts::{Known, Needs},
};
use crate::{
    service::{Error, Result, Service, Work, runtime::group_commit::Lobby},
    store::{
        Connection, Database, StoreError, approvals, budgets,
        db::{
            connection::{Connector, keep_alive},
            locks::Keys,
            record::now,
        },
        decisions::trails,
        telemetry::log,
    },
};

const LONGEST_STATEMENT: Duration = Duration::from_secs(8);

type Decide = Box<dyn FnOnce(&Known) -> Vec<Effects> + Send>;

struct Case {
    needs: Vec<Needs>,
    decide: Decide,
}

pub struct Docket {
    database: Database,
    lobby: Lobby<Case, Result<(), Arc<StoreError>>>,
}

impl Docket {
    pub fn new(connector: &Arc<Connector>) -> Self {
        Self { database: Database::prepared_pool(connector, 1, LONGEST_STATEMENT), lobby: Lobby::default() }
    }
}

impl Service {
    /// Loads what `needs` names, has `decide` answer by it, and unless this is a simulation commits the effects.
    /// `bytes` is about how much `decide` has to search.
    pub(super) async fn conclude<T: Send + 'static>(
        &self,
        mode: Mode,
        needs: Needs,
        bytes: usize,
        decide: impl FnOnce(&Known) -> Result<(T, Effects)> + Send + 'static,
    ) -> Result<T> {
        if mode != Mode::Simulation && !needs.is_empty() {
            let decide = |known: &Known| decide(known).map(|(answer, effects)| (answer, vec![effects]));
            return Box::pin(self.conclude_under_locks(vec![needs], decide)).await;
        }
        let known = if needs.is_empty() { Known::nothing(now()) } else { Box::pin(self.look_up(&needs)).await? };
        let (answer, effects) = Work::Decision.offload_if_large(bytes, move || decide(&known)).await?;
        if mode != Mode::Simulation {
            self.events.write(effects.events).await?;
        }
        Ok(answer)
    }

    pub(super) async fn look_up(&self, needs: &Needs) -> Result<Known> {
        let zone = self.policy().settings.budget_time_zone;
        Ok(Known::load(&mut *self.facts.connection().await?, &[needs], zone, false).await?)
    }

    pub(super) async fn conclude_under_locks<T: Send + 'static>(
        &self,
        needs: Vec<Needs>,
        decide: impl FnOnce(&Known) -> Result<(T, Vec<Effects>)> + Send + 'static,
    ) -> Result<T> {
        let (answering, answer) = oneshot::channel();
        let decide = Box::new(move |known: &Known| {
            let (answer, effects) =
                decide(known).map_or_else(|error| (Err(error), Vec::new()), |(it, effects)| (Ok(it), effects));
            answering.send(answer).ok();
            effects
        });
        self.docket.lobby.ask(Case { needs, decide }).await?.map_err(Error::Store)?;
        answer.await.or(Err(Error::Overloaded))?
    }

    /// Runs for as long as the service does.
    pub(crate) async fn work_docket(self: Arc<Self>) {
        let answer = |cases: Vec<Case>| {
            let (service, count) = (self.clone(), cases.len());
            async move { vec![service.hear(cases).await.map_err(Arc::new); count] }
        };
        self.docket.lobby.serve(answer).await;
    }

    async fn hear(&self, cases: Vec<Case>) -> Result<(), StoreError> {
        let (needs, decides): (Vec<_>, Vec<_>) = cases.into_iter().map(|it| (it.needs, it.decide)).unzip();
        let needs = needs.into_iter().flatten().collect_vec();
        let locks = needs.iter().flat_map(Needs::locks).collect_vec();
        let mut transaction = self.docket.database.keyed_transaction(Keys::Facts, locks.into_iter()).await?;
        let zone = self.policy().settings.budget_time_zone;
        let mut known = Known::load(&mut transaction, &needs.iter().collect_vec(), zone, true).await?;
        if !known.balances.is_empty() {
            self.spending.note_reading();
        }
        let decide_all = move || {
            let decided = |decide: Decide| {
                let effects = decide(&known);
                effects.iter().for_each(|effects| known.apply(effects));
                effects
            };
            (decides.into_iter().flat_map(decided).collect_vec(), known)
        };
        // Only a tool call has rules, which may take long.
        let has_calls = needs.iter().any(|needs| needs.run.is_some() || needs.call.is_some());
        let (effects, known) = match !has_calls || self.policy().catalogue.rules.is_empty() {
            true => decide_all(),
            false => keep_alive(&mut transaction, Work::Decision.offload(decide_all)).await?,
        };
        self.write_effects(&mut transaction, &effects, &known).await?;
        transaction.commit().await
    }

    async fn write_effects(
        &self,
        connection: &mut Connection,
        effects: &[Effects],
        known: &Known,
    ) -> Result<(), StoreError> {
        let events = effects.iter().flat_map(|it| &it.events).collect_vec();
        self.events.prepare_days(events.iter().map(|event| event.occurred_at.date_naive()).dedup().collect()).await?;
        let decisions = effects.iter().filter_map(|it| Some(&it.trail.as_ref()?.0)).collect_vec();
        let states = decisions.iter().map(|it| &it.run).unique().filter_map(|run| known.runs.get(run)).collect_vec();
        try_join!(
            log::insert(connection, &events, log::Resends::Fail),
            trails::append(connection, &decisions, &states)
        )?;
        let used = effects.iter().flat_map(|it| &it.used_approval).collect_vec();
        if !used.is_empty() {
            approvals::mark_used(connection, used, crate::store::db::record::now()).await?;
        }
        // Two of one call can follow each other if the rules changed in between, and the second retires the first.
        for new in effects.iter().filter_map(|it| it.new_approval.as_deref()) {
            approvals::insert(connection, &self.keys, new, crate::store::db::record::now()).await?;
        }
        let reservations = effects.iter().filter_map(|it| Some(&it.reservation.as_ref()?.0)).collect_vec();
        if !reservations.is_empty() {
            budgets::reserve(connection, &reservations).await?;
        }
        self.notify(connection, &effects.iter().flat_map(|it| &it.notifications).unique_by(|it| &it.id).collect_vec())
            .await
    }
}
