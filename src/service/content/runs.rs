//! Writes to a run. Each holds the run's lock, and first lets the providers that it names join.

use chrono::{DateTime, Utc};
use diesel_async::AsyncConnection;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use validator::Validate;

use super::{IngestedContent, cleared, filtered, weight};
use crate::{
    policy::{
        Policy, UnknownRecord,
        input::{Fault, or_default},
        privacy::{AppliedLevel, Content, Filter, Filtered, Levels, Treatment},
        values::Name,
        vocabulary::PrivacyLevel,
    },
    service::{Error, Result, Service, batch::Batch},
    store::{
        Connection,
        content::{
            RunEventKind, RunStatus,
            run_events::{self, RunEventReport},
            runs::{self, RunFacts},
        },
        record::OccurredAt,
    },
};

#[derive(Deserialize, ToSchema, Validate)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewRun {
    /// Made up unless given.
    id: Option<Name>,
    configuration: Name,
    task: Option<Name>,
    provider: Option<Name>,
    actor: Option<Name>,
    /// Nobody waits for the answer of a queued run, so more of it is kept.
    #[serde(default, deserialize_with = "or_default")]
    queued: bool,
    #[serde(default)]
    occurred_at: OccurredAt,
}

/// A field that is left out stays as it is.
#[derive(Deserialize, ToSchema, Validate)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct RunPatch {
    status: Option<RunStatus>,
    /// Needed with an answer, where the configuration can reach more than one provider.
    provider: Option<Name>,
    answer: Option<Content>,
    /// Kept at every level, until the run ends or null clears it.
    #[serde(default, deserialize_with = "given")]
    #[schema(value_type = Option<Content>)]
    resume_state: Option<Option<Content>>,
    #[serde(default)]
    occurred_at: OccurredAt,
}

/// Tells a null from a field that is left out.
fn given<'de, D: serde::Deserializer<'de>>(field: D) -> Result<Option<Option<Content>>, D::Error> {
    Option::deserialize(field).map(Some)
}

#[derive(Serialize, ToSchema)]
pub struct RunSummary {
    #[serde(flatten)]
    pub facts: RunFacts,
    #[serde(flatten)]
    level: AppliedLevel,
}

impl RunSummary {
    pub fn new(policy: &Policy, facts: RunFacts) -> Self {
        let mut level = AppliedLevel::new(facts.levels());
        level.admit(catalogue_levels(policy, &facts).map(|_| facts.levels()).as_ref().copied());
        Self { facts, level }
    }
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunReceipt {
    #[serde(flatten)]
    pub run: RunSummary,
    /// Null if the write had no answer.
    answer_stored: Option<bool>,
}

/// A locked run in the middle of a write.
struct RunWrite<'a> {
    policy: &'a Policy,
    run: RunFacts,
    /// What keeps the run's own level from being read.
    unreadable: Option<UnknownRecord>,
    applied: AppliedLevel,
}

fn catalogue_levels(policy: &Policy, run: &RunFacts) -> Result<Levels, UnknownRecord> {
    policy.run_levels(&run.configuration, run.task.as_ref(), &run.providers)
}

impl<'a> RunWrite<'a> {
    async fn begin(
        connection: &mut Connection,
        policy: &'a Policy,
        mut run: RunFacts,
        named: Vec<&Name>,
    ) -> Result<Self> {
        let mut joining = Levels::LOOSEST;
        for provider in named {
            if let (false, Ok(levels)) = (run.providers.contains(provider), policy.provider_levels(provider)) {
                run.providers.push(provider.clone());
                joining = joining.and(levels);
            }
        }
        // By the newcomers' own levels alone: an edit of the settings or the catalogue governs only later writes.
        refilter(connection, &run, joining).await?;
        let levels = catalogue_levels(policy, &run);
        run.tighten(joining.and(levels.as_ref().copied().unwrap_or(policy.global_levels())));
        Ok(Self { policy, applied: AppliedLevel::new(run.levels()), run, unreadable: levels.err() })
    }

    /// The levels for content that came from or went to `provider`.
    fn levels_for(&mut self, provider: Option<&Name>) -> Levels {
        let unknown_provider = provider.and_then(|id| self.policy.provider_levels(id).err());
        self.applied.admit(self.unreadable.as_ref().or(unknown_provider.as_ref()).map_or(Ok(self.run.levels()), Err))
    }

    fn note_activity(&mut self, time: DateTime<Utc>) {
        self.run.last_activity_at = self.run.last_activity_at.max(time);
    }

    async fn finish(self, connection: &mut Connection) -> Result<RunSummary> {
        runs::update(connection, &self.run).await?;
        Ok(RunSummary { facts: self.run, level: self.applied })
    }
}

/// Brings what the run has stored down to `levels`.
async fn refilter(connection: &mut Connection, run: &RunFacts, levels: Levels) -> Result<()> {
    match levels.level() {
        PrivacyLevel::Full => return Ok(()),
        PrivacyLevel::Redacted => loop {
            let events = run_events::verbatim(connection, &run.id).await?;
            if events.is_empty() {
                break;
            }
            let events = events.into_iter().map(|event| (event.content.map(|json| json.0.into()), levels, event.seq));
            run_events::replace_content(connection, &cleared(events.collect()).await).await?;
        },
        level => run_events::drop_content(connection, &run.id, level).await?,
    }
    if let Some(answer) = runs::answer(connection, &run.id).await? {
        runs::set_answer(connection, &run.id, &filtered(levels.answer_filter(run.queued), Some(answer.0.into())).await)
            .await?;
    }
    Ok(())
}

/// Content without a provider could have come from the strictest one in reach.
fn unnamed_provider(policy: &Policy, run: &RunFacts, provider: &Option<Name>) -> Option<Fault> {
    let reach = policy.catalogue.reach(policy.catalogue.configuration(&run.configuration).ok()?);
    let message = "is required, because the run's configuration can reach more than one provider";
    (provider.is_none() && reach.providers.len() > 1).then(|| Fault::at_field("provider", message))
}

async fn locked(connection: &mut Connection, id: &Name) -> Result<RunFacts> {
    runs::lock(connection, id).await?.ok_or_else(|| Error::NotFound("run", id.clone()))
}

impl Service {
    /// Also says whether the run is new; starting the same run again is harmless.
    pub async fn start_run(&self, new: NewRun) -> Result<(bool, RunReceipt)> {
        let mut connection = self.database.connection().await?;
        let starting = connection.transaction::<_, Error, _>(async |connection| {
            let policy = self.current_policy(connection).await?;
            let configuration = policy.catalogue.configuration(&new.configuration).ok();
            let draft = RunFacts {
                id: new.id.clone().unwrap_or_else(|| uuid::Uuid::now_v7().into()),
                configuration: new.configuration.clone(),
                task: new.task.clone(),
                actor: new.actor.clone(),
                queued: new.queued,
                status: if new.queued { RunStatus::Queued } else { RunStatus::Running },
                providers: Vec::from_iter(configuration.and_then(|it| policy.implied_provider(it)).cloned()),
                global_level: PrivacyLevel::Full,
                records_level: PrivacyLevel::Full,
                occurred_at: *new.occurred_at,
                last_activity_at: *new.occurred_at,
                ended_at: None,
                answer_bytes: None,
            };
            let is_new = runs::insert(connection, &draft).await?;
            let run = locked(connection, &draft.id).await?;
            if (&run.configuration, &run.task, &run.actor, run.queued)
                != (&new.configuration, &new.task, &new.actor, new.queued)
            {
                return Err(Error::Taken(format!("A different run has the id `{}`.", run.id)));
            }
            let named = Vec::from_iter(&new.provider);
            let mut write = RunWrite::begin(connection, &policy, run, named).await?;
            write.levels_for(new.provider.as_ref());
            Ok((is_new, RunReceipt { run: write.finish(connection).await?, answer_stored: None }))
        });
        starting.await
    }

    pub async fn update_run(&self, id: &Name, patch: RunPatch) -> Result<RunReceipt> {
        let RunPatch { status, provider, answer, resume_state, occurred_at } = patch;
        let mut connection = self.database.connection().await?;
        let updating = connection.transaction::<_, Error, _>(async |connection| {
            let run = locked(connection, id).await?;
            let policy = self.current_policy(connection).await?;
            if run.status.has_ended() && status.is_some_and(|status| status != run.status) {
                return Err(Error::RunEnded(run.status));
            }
            if let Some(fault) = unnamed_provider(&policy, &run, &provider).filter(|_| answer.is_some()) {
                return Err(fault.into());
            }
            let named = Vec::from_iter(&provider);
            let mut write = RunWrite::begin(connection, &policy, run, named).await?;
            let filter = policy.answer_filter(write.levels_for(provider.as_ref()), write.run.queued);
            let answer_stored = answer.is_some().then(|| filter.treatment() != Treatment::Dropped);
            let answer = filtered(filter, answer).await;
            // An answer that is dropped takes no stored one with it.
            let loses_answer = answer_stored == Some(false) && runs::has_answer(connection, id).await?;
            if answer_stored.is_some() && !loses_answer {
                runs::set_answer(connection, id, &answer).await?;
                write.run.answer_bytes = answer.original_bytes();
            }
            write.run.status = status.unwrap_or(write.run.status);
            write.note_activity(*occurred_at);

            let (has_state, state) = (resume_state.is_some(), Filter::RESUME_STATE.apply(resume_state.flatten()));
            if write.run.status.has_ended() {
                write.run.ended_at.get_or_insert(*occurred_at);
                runs::set_resume_state(connection, id, &Filtered::default()).await?;
            } else if has_state {
                runs::set_resume_state(connection, id, &state).await?;
            }
            let bytes = [answer, state].iter().filter_map(Filtered::json).map(str::len).sum();
            Ok((RunReceipt { run: write.finish(connection).await?, answer_stored }, bytes))
        });
        let (receipt, bytes) = updating.await?;
        connection.release(bytes);
        Ok(receipt)
    }

    pub async fn append_run_events(&self, id: &Name, mut batch: Batch<RunEventReport>) -> Result<IngestedContent> {
        let mut connection = self.database.connection().await?;
        let appending = connection.transaction::<_, Error, _>(async |connection| {
            let run = locked(connection, id).await?;
            let policy = self.current_policy(connection).await?;
            let is_exchange =
                |event: &RunEventReport| matches!(event.kind, RunEventKind::Request | RunEventKind::Response);
            batch.check(|event| unnamed_provider(&policy, &run, &event.provider).filter(|_| is_exchange(event)))?;
            let (events, answer) = batch.open();

            let named = events.iter().filter_map(|event| event.provider.as_ref()).unique().collect();
            let mut write = RunWrite::begin(connection, &policy, run, named).await?;
            let judge =
                |mut event: RunEventReport| (event.content.take(), write.levels_for(event.provider.as_ref()), event);
            let rows = cleared(events.into_iter().map(judge).collect()).await;
            let times = run_events::insert(connection, id, &rows).await?;
            times.iter().for_each(|&time| write.note_activity(time));
            let level = write.finish(connection).await?.level;
            Ok((IngestedContent { batch: answer.with_accepted(times.len()), level }, weight(&rows)))
        });
        let (answer, bytes) = appending.await?;
        connection.release(bytes);
        Ok(answer)
    }
}
