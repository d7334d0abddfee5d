//! Appends messages to conversations, and events to runs. Small appends share a commit. One that is large or slow gets
//! its own transaction, and so do all of a group that fails.

use std::sync::Arc;

use super::{filtering::IngestedContent, record_locks::RecordLocks};
use crate::{
    base::values::Name,
    policy::privacy::{AppliedLevel, Content},
    service::{
        Caller, Error, Result,
        batch::{Batch, Ingested},
        runtime::{GroupCommit, QueueLimits, Queued, Shared},
    },
    store::{Database, FailureKind, Transaction},
};

const MAX_SHARED_BYTES: usize = 16 << 10;
/// This is about what a record takes without its content.
const RECORD_BYTES: usize = 256;
const MAX_SHARED_TRIES: usize = 3;

#[derive(Clone)]
pub struct Append<R> {
    pub caller: Arc<Caller>,
    /// The id of the conversation or the run.
    pub id: Name,
    pub batch: Batch<R>,
}

pub enum Outcome {
    Done(Result<IngestedContent>),
    /// The append was not written, and needs a transaction of its own.
    RetryAlone,
    /// The append was rolled back because of another one, and can join the next group.
    RetryInGroup,
}

impl Outcome {
    /// `are_new` says of each of the append's records whether it was new.
    pub fn stored(answer: Ingested, are_new: &[bool], level: AppliedLevel) -> Self {
        let batch = answer.with_accepted(are_new.iter().filter(|&&is_new| is_new).count());
        Self::Done(Ok(IngestedContent { batch, level }))
    }
}

pub trait Appended: Clone + Send + Sync + 'static {
    type Feature: Send + Sync + 'static;

    fn content(&self) -> Option<&Content>;

    /// Writes the appends in their order, and commits. After an error, none of them is written.
    fn write(
        feature: &Self::Feature,
        transaction: Transaction,
        appends: Vec<Append<Self>>,
        is_shared: bool,
    ) -> impl Future<Output = Result<Vec<Outcome>>> + Send;
}

impl<R: Appended> Queued for Append<R> {
    type Answer = Outcome;
}

pub struct Appends<R: Appended> {
    pub locks: RecordLocks,
    queue: GroupCommit<Append<R>>,
    commits: Database,
    content: Database,
}

impl<R: Appended> Appends<R> {
    pub fn new(shared: &Shared) -> Self {
        let (locks, queue) = (RecordLocks::default(), GroupCommit::new(QueueLimits::default()));
        Self { locks, queue, commits: shared.commit_pool(1), content: shared.content.clone() }
    }

    pub async fn add(&self, feature: &R::Feature, append: Append<R>) -> Result<IngestedContent> {
        let sizes = append.batch.records.iter().map(|(_, it)| RECORD_BYTES + it.content().map_or(0, Content::bytes));
        if sizes.sum::<usize>() + append.batch.rejected.len() * RECORD_BYTES <= MAX_SHARED_BYTES {
            // If a large write has the record, the whole group would wait for it in the database.
            drop(self.locks.lock(&append.id).await?);
            for _ in 0..MAX_SHARED_TRIES {
                match self.queue.submit(append.clone()).await? {
                    Outcome::Done(result) => return result,
                    Outcome::RetryAlone => break,
                    Outcome::RetryInGroup => {}
                }
            }
        }
        let _lock = self.locks.lock(&append.id).await?;
        match R::write(feature, self.content.transaction_by_key().await?, vec![append], false).await?.pop() {
            Some(Outcome::Done(result)) => result,
            _ => Err(Error::Overloaded),
        }
    }

    /// Commits the groups for as long as the service runs.
    pub async fn serve(&self, feature: &Arc<R::Feature>) {
        let commit = |appends: Vec<Append<R>>| {
            let (feature, commits, count) = (feature.clone(), self.commits.clone(), appends.len());
            async move {
                let written = async { R::write(&feature, commits.shared_transaction().await?, appends, true).await };
                written.await.unwrap_or_else(|error| (0..count).map(|_| after_failure(&error)).collect())
            }
        };
        self.queue.serve(commit).await;
    }
}

/// An outage would fail each append anyway. Any other error may be the fault of just one of them.
fn after_failure(error: &Error) -> Outcome {
    match error {
        Error::Store(cause) if cause.failure_kind() == FailureKind::Outage => {
            Outcome::Done(Err(Error::Store(cause.clone())))
        }
        _ => Outcome::RetryAlone,
    }
}
