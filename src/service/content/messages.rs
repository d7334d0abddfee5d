//! Adds messages to conversations.

use std::{collections::BTreeMap, ops::Range, sync::Arc};

use itertools::Itertools;

use super::{
    appends::{Append, Appended, Outcome},
    conversations::is_own,
    filtering::{IngestedContent, total_bytes},
    state::Conversations,
};
use crate::{
    base::{values::Name, vocabulary::PrivacyLevel},
    domain::content::conversations::MessageReport,
    policy::{
        callers::Permission,
        privacy::{AppliedLevel, Content, Filter, Levels},
    },
    service::{Caller, Error, Result, batch::Batch},
    store::{
        Transaction,
        content::{FilteredRecord, conversations},
    },
};

impl Conversations {
    pub async fn append_messages(
        &self,
        caller: &Arc<Caller>,
        id: Name,
        mut batch: Batch<MessageReport>,
    ) -> Result<IngestedContent> {
        batch.bind(|message| caller.bind_actor(&mut message.actor))?;
        self.appends.add(self, Append { caller: caller.clone(), id, batch }).await
    }
}

impl Appended for MessageReport {
    type Feature = Conversations;

    fn content(&self) -> Option<&Content> {
        self.content.as_ref()
    }

    async fn write(
        feature: &Conversations,
        mut transaction: Transaction,
        appends: Vec<Append<Self>>,
        is_shared: bool,
    ) -> Result<Vec<Outcome>> {
        let (mut rows, mut writes) = (Vec::new(), Vec::new());
        for Append { caller, id, batch } in appends {
            let (messages, answer) = batch.into_parts();
            let keep = |mut record: Self| FilteredRecord {
                content: Filter::CONVERSATION.apply(record.content.take()),
                record: (id.clone(), record),
                level: PrivacyLevel::Full,
            };
            let start = rows.len();
            rows.extend(messages.into_iter().map(keep));
            writes.push((caller, id, answer, start..rows.len()));
        }
        transaction.note_content_bytes(total_bytes(&rows));
        let sealer = feature.keys.sealer(&transaction).await?;
        let senders = writes.iter().flat_map(|(caller, .., own)| rows[own.clone()].iter().map(|it| (&caller.app, it)));
        let opened = conversations::open(&mut transaction, senders.collect_vec()).await?;
        let opened = BTreeMap::from_iter(opened.iter().map(|it| (&it.id, it)));
        let mut refused = Vec::new();
        for (index, (caller, id, _, own)) in writes.iter().enumerate() {
            let is_checked = !own.is_empty() && !caller.may(Permission::Content);
            let Some(conversation) = opened.get(id).filter(|_| is_checked) else { continue };
            let is_new = conversation.message_count == own.len() as i64;
            match is_own(&mut transaction, caller, conversation, is_new).await? {
                true => {}
                false if is_shared => refused.push(index),
                false => return Err(Error::Taken(format!("A different conversation has the id `{id}`."))),
            }
        }
        // Opening has already counted the refused messages, so the transaction is rolled back.
        if !refused.is_empty() {
            let retry = |index| if refused.contains(&index) { Outcome::RetryAlone } else { Outcome::RetryInGroup };
            return Ok((0..writes.len()).map(retry).collect());
        }
        let are_new = conversations::append(&mut transaction, &sealer, &rows).await?;
        transaction.commit().await?;
        let stored = |(.., answer, own): (_, _, _, Range<usize>)| {
            Outcome::stored(answer, &are_new[own], AppliedLevel::new(Levels::LOOSEST))
        };
        Ok(writes.into_iter().map(stored).collect())
    }
}
