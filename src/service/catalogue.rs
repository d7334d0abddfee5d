//! Every change to the catalogue goes through here.

use std::sync::Arc;

use diesel_async::AsyncConnection;

use super::{Error, Result, Service, offload};
use crate::{
    policy::catalogue::{Catalogue, Change, Edit},
    store::{self, catalogue::Author, revisions::Subject},
};

pub struct EditOptions {
    pub author: Author,
    pub dry_run: bool,
    /// The revisions that the edit may be applied to; `None` for any.
    pub if_match: Option<Vec<i64>>,
}

impl EditOptions {
    pub fn by(author: Author) -> Self {
        Self { author, dry_run: false, if_match: None }
    }
}

pub struct EditOutcome {
    /// After a dry run, the revision that is still in force.
    pub revision: i64,
    pub catalogue: Arc<Catalogue>,
    pub changes: Vec<Change>,
}

impl Service {
    /// `plan` sees the catalogue as it is under the lock, so nothing can come between reading and writing.
    pub async fn edit_catalogue(
        &self,
        options: EditOptions,
        plan: impl FnOnce(&Catalogue) -> Result<Edit> + Send + 'static,
    ) -> Result<EditOutcome> {
        let _turn = self.editing.lock().await;
        let mut connection = self.database.connection().await?;
        let editing = connection.transaction::<_, Error, _>(async |connection| {
            let revision = Subject::Catalogue.lock(connection).await?;
            if options.if_match.as_ref().is_some_and(|accepted| !accepted.contains(&revision)) {
                return Err(Error::Outdated(revision));
            }
            let current = self.policy_at(connection, revision).await?.catalogue.clone();
            let (next, changes) = offload(move || Ok::<_, Error>(current.apply(&plan(&current)?)?)).await?;
            if options.dry_run || changes.is_empty() {
                return Ok((false, EditOutcome { revision, catalogue: Arc::new(next), changes }));
            }
            store::catalogue::save(connection, &changes, &options.author).await?;
            Ok((true, EditOutcome { revision: next.revision, catalogue: Arc::new(next), changes }))
        });
        let (is_saved, outcome) = editing.await?;
        connection.release(outcome.changes.len() * size_of::<Change>());
        if is_saved {
            self.update_policy(|policy| {
                if outcome.revision > policy.catalogue.revision {
                    policy.catalogue = outcome.catalogue.clone();
                }
            });
            tracing::info!(
                revision = outcome.revision,
                changes = outcome.changes.len(),
                by = options.author.name,
                "changed the catalogue"
            );
        }
        Ok(outcome)
    }
}
