//! Adds events to runs.

use std::sync::Arc;

use itertools::Itertools;

use super::{
    appends::{Append, Appended, Outcome},
    filtering::{IngestedContent, cleared, weight},
    run_write::{LockedRuns, RunWrite},
};
use crate::{
    base::values::Name,
    policy::privacy::Content,
    service::{Caller, Error, Result, Service, batch::Batch},
    store::{
        Transaction,
        content::run_events::{self, RunEventKind, RunEventReport},
        db::connection::keep_alive,
    },
};

impl Service {
    pub async fn append_run_events(
        &self,
        caller: &Arc<Caller>,
        id: Name,
        batch: Batch<RunEventReport>,
    ) -> Result<IngestedContent> {
        self.run_writes.add(self, Append { caller: caller.clone(), id, batch }).await
    }
}

fn check(write: &RunWrite, caller: &Caller, batch: &mut Batch<RunEventReport>) -> Result<()> {
    let is_exchange = |event: &RunEventReport| matches!(event.kind, RunEventKind::Request | RunEventKind::Response);
    batch.check(|event| write.unnamed_provider(&event.provider).filter(|_| is_exchange(event)))?;
    batch.bind(|event| caller.bind_actor(&mut event.actor))
}

impl Appended for RunEventReport {
    fn content(&self) -> Option<&Content> {
        self.content.as_ref()
    }

    async fn write(
        service: &Service,
        transaction: Transaction,
        appends: Vec<Append<Self>>,
        is_shared: bool,
    ) -> Result<Vec<Outcome>> {
        let mut runs = LockedRuns::new(service, transaction, appends.iter().map(|it| &it.id).collect()).await?;
        let (mut judged, mut writes) = (Vec::new(), Vec::new());
        for Append { caller, id, mut batch } in appends {
            let named = batch.records.iter().filter_map(|(_, event)| event.provider.clone()).unique().collect_vec();
            if is_shared && runs.would_filter_again(&id, &named) {
                writes.push(None);
                continue;
            }
            let write = runs.write(&caller, &id, &named).await;
            writes.push(Some(match write.and_then(|write| check(&write, &caller, &mut batch).map(|()| write)) {
                Err(error @ Error::Store(_)) => return Err(error),
                Err(refusal) => Err(refusal),
                Ok(mut write) => {
                    let ((events, answer), start) = (batch.open(), judged.len());
                    for mut event in events {
                        judged.push((
                            event.content.take(),
                            write.levels_for(event.provider.as_ref()),
                            (id.clone(), event),
                        ));
                    }
                    Ok((answer, write.applied, start..judged.len()))
                }
            }));
        }
        let rows = keep_alive(&mut runs.transaction, cleared(judged)).await?;
        runs.transaction.carried(weight(&rows));
        let are_new = run_events::insert(&mut runs.transaction, &runs.sealer, &rows).await?;
        for (id, event) in rows.iter().zip(&are_new).filter(|(_, is_new)| **is_new).map(|(row, _)| &row.record) {
            runs.note_activity(id, *event.occurred_at);
        }
        runs.commit().await?;
        let outcomes = writes.into_iter().map(|write| {
            Some(write?.map(|(answer, level, own)| {
                let batch = answer.with_accepted(are_new[own].iter().filter(|&&is_new| is_new).count());
                IngestedContent { batch, level }
            }))
        });
        Ok(outcomes.collect())
    }
}
