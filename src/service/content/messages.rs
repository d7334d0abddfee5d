//! Adds messages to conversations.

use std::{collections::BTreeMap, sync::Arc};

use itertools::Itertools;

use super::{
    appends::{Append, Appended, Outcome},
    conversations::is_own,
    filtering::{IngestedContent, weight},
};
use crate::{
    base::{values::Name, vocabulary::PrivacyLevel},
    policy::{
        callers::Permission,
        privacy::{AppliedLevel, Content, Filter, Levels},
    },
    service::{Caller, Error, Result, Service, batch::Batch},
    store::{
        Transaction,
        content::{
            Cleared,
            conversations::{self, MessageReport},
        },
    },
};

impl Service {
    pub async fn append_messages(
        &self,
        caller: &Arc<Caller>,
        id: Name,
        mut batch: Batch<MessageReport>,
    ) -> Result<IngestedContent> {
        batch.bind(|message| caller.bind_actor(&mut message.actor))?;
        self.conversation_writes.add(self, Append { caller: caller.clone(), id, batch }).await
    }
}

impl Appended for MessageReport {
    fn content(&self) -> Option<&Content> {
        self.content.as_ref()
    }

    async fn write(
        service: &Service,
        mut transaction: Transaction,
        appends: Vec<Append<Self>>,
        _: bool,
    ) -> Result<Vec<Outcome>> {
        let (mut rows, mut writes) = (Vec::new(), Vec::new());
        for Append { caller, id, batch } in appends {
            let (messages, answer) = batch.open();
            let keep = |mut record: Self| Cleared {
                content: Filter::CONVERSATION.apply(record.content.take()),
                record: (id.clone(), record),
                level: PrivacyLevel::Full,
            };
            let start = rows.len();
            rows.extend(messages.into_iter().map(keep));
            writes.push((caller, id, answer, start..rows.len()));
        }
        transaction.carried(weight(&rows));
        let sealer = service.keys.sealer(&transaction).await?;
        let senders = writes.iter().flat_map(|(caller, .., own)| rows[own.clone()].iter().map(|it| (&caller.app, it)));
        let opened = conversations::open(&mut transaction, senders.collect_vec()).await?;
        let opened = BTreeMap::from_iter(opened.iter().map(|it| (&it.id, it)));
        for (caller, id, _, own) in writes.iter().filter(|(caller, ..)| !caller.may(Permission::Content)) {
            let Some(conversation) = opened.get(id).filter(|_| !own.is_empty()) else { continue };
            let is_new = conversation.message_count == own.len() as i64;
            if !is_own(&mut transaction, caller, conversation, is_new).await? {
                return Err(Error::Taken(format!("A different conversation has the id `{id}`.")));
            }
        }
        let are_new = conversations::append(&mut transaction, &sealer, &rows).await?;
        transaction.commit().await?;
        let outcomes = writes.into_iter().map(|(.., answer, own)| {
            let batch = answer.with_accepted(are_new[own].iter().filter(|&&is_new| is_new).count());
            Some(Ok(IngestedContent { batch, level: AppliedLevel::new(Levels::LOOSEST) }))
        });
        Ok(outcomes.collect())
    }
}
