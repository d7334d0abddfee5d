//! Erases one person. Each step can be repeated, so an erasure that was cut short is finished by the next.

use std::sync::Arc;

use crate::{
    base::values::Name,
    policy::catalogue::{Edit, Kind},
    service::{Caller, EditOptions, Error, Result, Service, finished},
    store::{
        audit::{self, AuditAction, Author},
        db::{citus, revisions::Subject},
        privacy::{
            people::{self, Erased},
            pseudonyms::pseudonym_of,
        },
    },
};

impl Service {
    /// Goes on to its end, whether or not the caller keeps waiting.
    pub async fn erase(self: Arc<Self>, caller: &Caller, actor: Name, dry_run: bool) -> Result<Erased> {
        citus::reach_all_rows(&mut *self.purges.connection().await?).await?;
        self.refuse_if_held(&actor).await?;
        if dry_run {
            return Ok(people::count(&mut *self.purges.connection().await?, &actor).await?);
        }
        let author = caller.by.clone();
        finished(tokio::spawn(async move { self.erase_now(&actor, author).await })).await
    }

    async fn refuse_if_held(&self, actor: &Name) -> Result<()> {
        match people::is_held(&mut *self.purges.connection().await?, actor).await? {
            true => Err(Error::LegalHold("the person, or a run or conversation that their erasure would change")),
            false => Ok(()),
        }
    }

    async fn erase_now(&self, actor: &Name, author: Author) -> Result<Erased> {
        // One at a time, as each takes up to two of the connections that purges need too.
        let _turn = self.erasing.lock().await;
        let pseudonym = Name::from(pseudonym_of(&mut *self.database.connection().await?, actor).await?);
        self.record_in_audit(&[author
            .did(AuditAction::ActorErased, crate::store::db::record::now())
            .about(Some(&pseudonym))])
            .await?;
        let (mut erased, mut had_record) = (Erased::default(), false);
        loop {
            let lifts_before = self.holds_lifted().await?;
            had_record |= self.remove_user(actor, &author).await?;
            let outcome = people::erase(&self.purges, actor, &mut erased, crate::store::db::record::now()).await;
            // Their tokens may be revoked even if a later step failed.
            self.announce_tokens().await?;
            outcome?;
            // What a hold that was placed meanwhile covered is still there, even if that has been lifted again.
            self.refuse_if_held(actor).await?;
            if self.holds_lifted().await? == lifts_before {
                break;
            }
        }
        tracing::info!("erased a person's data");
        Ok(if had_record { erased.with_removed_user() } else { erased })
    }

    async fn holds_lifted(&self) -> Result<i64> {
        Ok(audit::count(&mut *self.database.connection().await?, AuditAction::LegalHoldLifted).await?)
    }

    /// Says whether it removed a record.
    async fn remove_user(&self, actor: &Name, author: &Author) -> Result<bool> {
        let (id, options) = (actor.clone(), EditOptions { is_erasure: true, ..EditOptions::by(author.clone()) });
        let removal = self.edit_catalogue(options, move |catalogue| {
            Ok(if catalogue.users.contains_key(&id) { Edit::removing(Kind::Users, id) } else { Edit::default() })
        });
        Ok(people::unless_held(&self.purges, actor, removal).await?.is_some_and(|edit| !edit.changes.is_empty()))
    }

    async fn announce_tokens(&self) -> Result<()> {
        let connection = &mut self.database.connection().await?;
        Subject::Tokens.bump(connection).await?;
        self.reload_tokens(connection).await
    }
}
