//! Every change to the catalogue goes through here.

use std::sync::Arc;

use super::signals::Successor;
use crate::{
    base::values::Name,
    policy::catalogue::{Catalogue, Change, Edit, Kind},
    service::{Error, Preconditions, Result, Service, offload},
    store::{
        self,
        audit::Author,
        db::{connection::keep_alive, revisions::Subject},
    },
};

pub struct EditOptions {
    pub author: Author,
    pub dry_run: bool,
    pub preconditions: Preconditions,
    /// The record that the preconditions are about; `None` for the whole catalogue.
    pub record: Option<(Kind, Name)>,
    pub may_create: bool,
    /// An inactive user whom it removes stays refused.
    pub is_erasure: bool,
}

impl EditOptions {
    pub fn by(author: Author) -> Self {
        Self {
            author,
            dry_run: false,
            preconditions: Preconditions::default(),
            record: None,
            may_create: true,
            is_erasure: false,
        }
    }

    pub fn about(self, kind: Kind, id: &Name) -> Self {
        Self { record: Some((kind, id.clone())), ..self }
    }

    fn check(&self, catalogue: &Catalogue) -> Result<()> {
        match &self.record {
            Some((kind, id)) if catalogue.get(*kind, id).is_none() => match self.may_create {
                true => Ok(self.preconditions.check(catalogue.revision, false)?),
                // What fails without its preconditions fails in the same way with them.
                false => Err(kind.unknown(id).into()),
            },
            _ => Ok(self.preconditions.check(catalogue.revision, true)?),
        }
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
        let mut transaction = self.database.transaction().await?;
        let revision = Subject::Catalogue.lock(&mut transaction).await?;
        let current = self.policy_at(&mut transaction, revision).await?.catalogue.clone();
        options.check(&current)?;
        let base = current.clone();
        let applying = offload(move || {
            let (next, changes) = base.apply(&plan(&base)?)?;
            next.compile_rules();
            Ok::<_, Error>((next, changes))
        });
        let (mut next, changes) = keep_alive(&mut transaction, applying).await??;
        if !options.dry_run {
            next.barred =
                store::catalogue::denylist::apply_changes(&mut transaction, &next.barred, &changes, options.is_erasure)
                    .await?;
        }
        let catalogue = Arc::new(next);
        if options.dry_run || changes.is_empty() {
            return Ok(EditOutcome { revision, catalogue, changes });
        }
        store::catalogue::save(&mut transaction, &changes, &options.author, crate::store::db::record::now()).await?;
        let successor = Successor::of(&mut transaction, &current, catalogue.clone()).await?;
        transaction.carried(changes.len() * size_of::<Change>());
        transaction.commit().await?;
        self.update_policy(|policy| {
            if catalogue.revision > policy.catalogue.revision {
                successor.enter(policy);
            }
        });
        tracing::info!(
            revision = catalogue.revision,
            changes = changes.len(),
            by = options.author.token_name,
            "changed the catalogue"
        );
        Ok(EditOutcome { revision: catalogue.revision, catalogue, changes })
    }
}
