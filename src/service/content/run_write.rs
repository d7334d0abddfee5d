//! Locked runs, and a write to one of them. The providers that the write names join it first.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use foldhash::HashMap;
use futures_util::try_join;

use super::{
    filtering::{cleared, filtered},
    run_reads::{RunSummary, catalogue_levels, reach},
};
use crate::{
    base::{input::Fault, values::Name, vocabulary::PrivacyLevel},
    policy::{
        Policy, UnknownRecord,
        privacy::{AppliedLevel, Levels},
    },
    service::{Caller, Error, Result, Service},
    store::{
        Transaction,
        content::{
            run_events::{self, LooseEvent},
            runs::{self, RunFacts},
        },
        db::{connection::keep_alive, revisions::Subject},
        privacy::encryption::{Sealer, StoredContent},
    },
};

/// The transaction holds the runs' locks, so no other write can put content back while one here tightens it.
pub struct LockedRuns {
    pub transaction: Transaction,
    pub sealer: Sealer,
    pub policy: Arc<Policy>,
    runs: HashMap<Name, RunFacts>,
}

impl LockedRuns {
    pub async fn new(service: &Service, mut transaction: Transaction, ids: Vec<&Name>) -> Result<Self> {
        let (sealer, runs, revision) = try_join!(
            service.keys.sealer(&transaction),
            runs::lock(&transaction, ids),
            Subject::Catalogue.revision(&transaction)
        )?;
        let policy = service.policy_at(&mut transaction, revision).await?;
        let runs = runs.into_iter().map(|run| (run.id.clone(), run)).collect();
        Ok(Self { transaction, sealer, policy, runs })
    }

    /// The run with the id of `draft`, and whether it is new.
    pub async fn start(&mut self, draft: &RunFacts) -> Result<(Option<&RunFacts>, bool)> {
        let is_new = runs::insert(&mut self.transaction, draft).await?;
        let run =
            if is_new { Some(draft.clone()) } else { runs::lock(&self.transaction, vec![&draft.id]).await?.pop() };
        self.runs.extend(run.map(|run| (run.id.clone(), run)));
        Ok((self.runs.get(&draft.id), is_new))
    }

    /// Whether a write that names these providers has to go through all that the run has stored.
    pub fn would_filter_again(&self, id: &Name, named: &[Name]) -> bool {
        self.runs.get(id).is_some_and(|run| newcomers(&self.policy, run, named).1.level() < PrivacyLevel::Full)
    }

    /// `named` has no provider twice.
    pub async fn write(&mut self, caller: &Caller, id: &Name, named: &[Name]) -> Result<RunWrite<'_>> {
        reach(caller, id, self.runs.get(id))?;
        let must_filter = self.would_filter_again(id, named);
        let Self { transaction, sealer, policy, runs } = self;
        let run = runs.get_mut(id).ok_or_else(|| Error::NotFound("run", id.clone()))?;
        let (providers, joining) = newcomers(policy, run, named);
        run.providers.extend(providers);
        // By the newcomers' own levels alone: an edit of the settings or the catalogue governs only later writes.
        if must_filter {
            refilter(transaction, sealer, run, joining).await?;
        }
        let levels = catalogue_levels(policy, run);
        run.tighten(joining.and(levels.as_ref().copied().unwrap_or(policy.global_levels())));
        let applied = AppliedLevel::new(run.levels());
        Ok(RunWrite { transaction, sealer, policy, run, applied, unreadable: levels.err() })
    }

    pub fn note_activity(&mut self, id: &Name, time: DateTime<Utc>) {
        self.runs.get_mut(id).into_iter().for_each(|run| run.note_activity(time));
    }

    /// Also after a write that is refused: the providers that it named have taken part all the same.
    pub async fn commit(mut self) -> Result<()> {
        runs::update(&mut self.transaction, &Vec::from_iter(self.runs.values())).await?;
        Ok(self.transaction.commit().await?)
    }
}

/// The known providers among `named` that are new to the run, and the strictest of their levels.
fn newcomers(policy: &Policy, run: &RunFacts, named: &[Name]) -> (Vec<Name>, Levels) {
    let (mut providers, mut joining) = (Vec::new(), Levels::LOOSEST);
    for provider in named.iter().filter(|provider| !run.providers.contains(provider)) {
        if let Ok(levels) = policy.provider_levels(provider) {
            providers.push(provider.clone());
            joining = joining.and(levels);
        }
    }
    (providers, joining)
}

pub struct RunWrite<'a> {
    pub transaction: &'a mut Transaction,
    pub sealer: &'a Sealer,
    pub policy: &'a Policy,
    pub run: &'a mut RunFacts,
    pub applied: AppliedLevel,
    /// What keeps the run's own level from being read.
    unreadable: Option<UnknownRecord>,
}

impl RunWrite<'_> {
    /// The levels for content that came from or went to `provider`.
    pub fn levels_for(&mut self, provider: Option<&Name>) -> Levels {
        let unknown_provider = provider.and_then(|id| self.policy.provider_levels(id).err());
        self.applied.admit(self.unreadable.as_ref().or(unknown_provider.as_ref()).map_or(Ok(self.run.levels()), Err))
    }

    /// Content without a provider could have come from the strictest one in reach.
    pub fn unnamed_provider(&self, provider: &Option<Name>) -> Option<Fault> {
        let catalogue = &self.policy.catalogue;
        let reach = catalogue.reach(catalogue.configuration(&self.run.configuration).ok()?);
        let message = "is required, because the run's configuration can reach more than one provider";
        (provider.is_none() && reach.providers.len() > 1).then(|| Fault::at_field("provider", message))
    }

    pub fn summary(self) -> RunSummary {
        RunSummary { facts: self.run.clone(), level: self.applied }
    }
}

/// Brings what the run has stored down to `levels`.
async fn refilter(transaction: &mut Transaction, sealer: &Sealer, run: &RunFacts, levels: Levels) -> Result<()> {
    let mut after = None;
    loop {
        let page = run_events::looser_than(transaction, sealer, &run.id, levels.level(), after).await?;
        let judge = |mut event: LooseEvent| (event.content.take().and_then(StoredContent::into_content), levels, event);
        let events = keep_alive(transaction, cleared(page.rows.into_iter().map(judge).collect())).await?;
        run_events::replace_content(transaction, sealer, &run.id, &events).await?;
        after = page.next;
        if after.is_none() {
            break;
        }
    }
    if let Some(answer) = runs::answer(transaction, sealer, &run.id).await? {
        let answer = keep_alive(transaction, filtered(levels.answer_filter(run.queued), answer.into_content())).await?;
        runs::set_answer(transaction, sealer, &run.id, &answer).await?;
    }
    Ok(())
}
