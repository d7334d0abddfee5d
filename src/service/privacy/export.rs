//! All that is stored about one person, page by page, and nothing that is somebody else's.

use std::sync::Arc;

use crate::{
    base::values::Name,
    policy::catalogue::{Kind, User},
    service::{Caller, Result, Service, approvals::Approval, content::Run},
    store::{
        approvals,
        audit::{self, AuditAction},
        budgets::{self, LedgerEntry},
        catalogue::{self, ChangesOf, RecordChange},
        content::{
            conversations::{self, Conversation, Message},
            run_events::{self, RunEvent},
            runs::{self, RunContent},
            skill_audit::{self, SkillAuditEntry, SkillAuditFilter},
        },
        db::paging::{Keyed, Period, Seek, Slice, TimeAndId, TimeAndSequence},
        decisions::trails::{self, Numbered},
        privacy::people::{self, Mention, MentionKey, Record, Share},
        telemetry::{
            calls::{Call, CallFilter, CallQuery},
            events::{EventFilter, GovernanceEvent},
        },
    },
};

/// An export that the audit log knows of.
pub struct Export {
    service: Arc<Service>,
    pub actor: Name,
    pub user: Option<Arc<User>>,
    pub ledger: Vec<LedgerEntry>,
    pub runs: Vec<Share>,
    pub trails: Vec<Share>,
    pub conversations: Vec<Share>,
    pub approvals: Vec<Share>,
}

impl Service {
    pub async fn export(self: Arc<Self>, caller: &Caller, actor: Name) -> Result<Export> {
        // Once the answer has begun, it could only be cut off.
        self.require_keys().await?;
        let connection = &mut self.reports.connection().await?;
        let subject = audit::name_on_record(connection, &actor).await?;
        audit::record(
            connection,
            &[caller.by.did(AuditAction::ActorExported, crate::store::db::record::now()).about(Some(&subject))],
        )
        .await?;
        Ok(Export {
            user: self.current_policy(connection).await?.catalogue.users.get(&actor).cloned(),
            ledger: budgets::entries_of(connection, &actor).await?,
            runs: people::shares(connection, Record::Run, &actor).await?,
            trails: people::shares(connection, Record::Trail, &actor).await?,
            conversations: people::shares(connection, Record::Conversation, &actor).await?,
            approvals: people::shares(connection, Record::Approval, &actor).await?,
            actor,
            service: self.clone(),
        })
    }
}

impl Export {
    pub async fn catalogue_history(&self, page: &Seek<(i64, Kind, Name)>) -> Result<Slice<RecordChange>> {
        Ok(catalogue::changes(&self.service.reports, ChangesOf::User(&self.actor), page).await?)
    }

    pub async fn calls(&self, page: &Seek<TimeAndId>) -> Result<Slice<Call>> {
        let filter = CallFilter { actor: Some(self.actor.clone()), ..Default::default() };
        self.service.log(&CallQuery { filter, routed_only: false }, Period::default(), page).await
    }

    pub async fn events(&self, page: &Seek<TimeAndId>) -> Result<Slice<GovernanceEvent>> {
        let filter = EventFilter { actor: Some(self.actor.clone()), ..Default::default() };
        self.service.log(&filter, Period::default(), page).await
    }

    pub async fn skill_audit(&self, page: &Seek<TimeAndId>) -> Result<Slice<SkillAuditEntry>> {
        let filter = SkillAuditFilter { actor: Some(self.actor.clone()), ..Default::default() };
        Ok(skill_audit::list(&self.service.reports, &self.service.keys, &filter, Period::default(), page).await?)
    }

    pub async fn mentions(&self, page: &Seek<MentionKey>) -> Result<Slice<Mention>> {
        Ok(people::mentions(&mut *self.service.reports.connection().await?, &self.actor, page).await?)
    }

    /// Who decided it is that person's data.
    pub async fn approval(&self, share: &Share) -> Result<Option<Approval>> {
        let mut connection = self.service.reports.connection().await?;
        let Some(mut row) = approvals::get(&mut connection, &self.service.keys, &share.id).await? else {
            return Ok(None);
        };
        connection.carried(row.content_bytes());
        row.decided_by.take_if(|approver| *approver != self.actor);
        Ok(Some(row.into()))
    }

    /// Somebody else's comes without its actor and its content.
    pub async fn run(&self, share: &Share) -> Result<Option<Run>> {
        if share.is_whole {
            return self.service.find_run(&share.id).await;
        }
        let facts = runs::facts(&mut *self.service.reports.connection().await?, &share.id).await?;
        let anonymous = facts.map(|facts| runs::RunFacts { actor: None, ..facts });
        Ok(anonymous.map(|facts| Run::new(&self.service.policy(), facts, RunContent::default())))
    }

    pub async fn run_events(&self, share: &Share, page: &Seek<TimeAndSequence>) -> Result<Slice<RunEvent>> {
        let snapshot = &mut self.service.reports.ordered_snapshot().await?;
        let events = run_events::list(snapshot, &self.service.keys, &share.id, page).await?;
        Ok(if share.is_whole { events } else { self.theirs(share, events, |event| &event.actor) })
    }

    pub async fn trail(&self, share: &Share, page: &Seek<i64>) -> Result<Slice<Numbered>> {
        let decisions = trails::list(&mut *self.service.reports.connection().await?, &share.id, page).await?;
        Ok(self.theirs(share, decisions, |decision| &decision.1.actor))
    }

    /// The times and the count of a shared one are those of their own messages.
    pub async fn conversation(&self, share: &Share) -> Result<Option<Conversation>> {
        let connection = &mut self.service.reports.connection().await?;
        Ok(match share.is_whole {
            true => conversations::get(connection, &share.id).await?,
            false => conversations::part_of(connection, &share.id, &self.actor).await?,
        })
    }

    pub async fn messages(&self, share: &Share, page: &Seek<TimeAndSequence>) -> Result<Slice<Message>> {
        let snapshot = &mut self.service.reports.ordered_snapshot().await?;
        let messages = conversations::messages(snapshot, &self.service.keys, &share.id, page).await?;
        Ok(self.theirs(share, messages, |message| &message.actor))
    }

    /// A whole record is sifted too, as somebody may have joined it since the export began.
    fn theirs<T: Keyed>(&self, share: &Share, mut page: Slice<T>, actor: impl Fn(&T) -> &Option<Name>) -> Slice<T> {
        page.rows.retain(|row| actor(row).as_ref().map_or(share.is_whole, |named| *named == self.actor));
        page
    }
}
