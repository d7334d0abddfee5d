//! Adds messages to conversations, and events to runs. Small writes share a transaction; one that is large or slow
//! gets its own, and so do all of a group that fails.

use std::{sync::Arc, time::Duration};

use super::{filtering::IngestedContent, queues::Queues};
use crate::{
    base::values::Name,
    policy::privacy::Content,
    service::{Caller, Error, Result, Service, batch::Batch, runtime::group_commit::Lobby},
    store::{Blame, Database, Transaction, db::connection::Connector},
};

const HEAVIEST_SHARED: usize = 16 << 10;
/// About what a record takes without its content.
const RECORD_BYTES: usize = 256;
const LONGEST_STATEMENT: Duration = Duration::from_secs(8);

#[derive(Clone)]
pub struct Append<R> {
    pub caller: Arc<Caller>,
    /// Of the conversation or the run.
    pub id: Name,
    pub batch: Batch<R>,
}

/// `None` for a write that needs a transaction of its own.
pub type Outcome = Option<Result<IngestedContent>>;

pub trait Appended: Clone + Send + Sync + 'static {
    fn content(&self) -> Option<&Content>;

    /// Does the writes in their order, and commits. After an error, none of them is done.
    fn write(
        service: &Service,
        transaction: Transaction,
        appends: Vec<Append<Self>>,
        is_shared: bool,
    ) -> impl Future<Output = Result<Vec<Outcome>>> + Send;
}

pub struct Appends<R> {
    pub(super) queues: Queues,
    lobby: Lobby<Append<R>, Outcome>,
    database: Database,
}

impl<R: Appended> Appends<R> {
    pub fn new(connector: &Arc<Connector>) -> Self {
        let database = Database::prepared_pool(connector, 1, LONGEST_STATEMENT);
        Self { queues: Queues::default(), lobby: Lobby::default(), database }
    }

    pub(super) async fn add(&self, service: &Service, append: Append<R>) -> Result<IngestedContent> {
        let weights = append.batch.records.iter().map(|(_, it)| RECORD_BYTES + it.content().map_or(0, Content::bytes));
        if weights.sum::<usize>() + append.batch.rejected.len() * RECORD_BYTES <= HEAVIEST_SHARED {
            // The group would only wait for the record's lock.
            drop(self.queues.turn(&append.id).await?);
            if let Some(outcome) = self.lobby.ask(append.clone()).await? {
                return outcome;
            }
        }
        let _turn = self.queues.turn(&append.id).await?;
        let mut outcomes = R::write(service, service.content.transaction_by_key().await?, vec![append], false).await?;
        outcomes.pop().flatten().unwrap_or(Err(Error::Overloaded))
    }

    /// Runs for as long as the service does.
    pub async fn work(&self, service: &Arc<Service>) {
        let answer = |appends: Vec<Append<R>>| {
            let (service, database, count) = (service.clone(), self.database.clone(), appends.len());
            async move {
                let written = async { R::write(&service, database.shared_transaction().await?, appends, true).await };
                written.await.unwrap_or_else(|error| (0..count).map(|_| after_failure(&error)).collect())
            }
        };
        self.lobby.serve(answer).await;
    }
}

/// Only an outage is everybody's.
fn after_failure(error: &Error) -> Outcome {
    match error {
        Error::Store(cause) if cause.blame() == Blame::Outage => Some(Err(Error::Store(cause.clone()))),
        _ => None,
    }
}
