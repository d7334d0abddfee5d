//! Conversations and their messages.

use chrono::{DateTime, Utc};
use diesel::{
    BoolExpressionMethods, ExpressionMethods, OptionalExtension, QueryDsl, Queryable, Selectable, SelectableHelper,
};
use diesel_async::{AsyncConnection, RunQueryDsl};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use validator::Validate;

use super::{Cleared, in_statements};
use crate::{
    policy::{
        privacy::Content,
        values::{Name, Timestamp},
    },
    store::{
        Connection, Result,
        paging::{Keyed, Seek, Slice, TimeAndId, TimeAndSequence, seek},
        record::{OccurredAt, RecordId, StoredJson, reported, weight_of},
        schema::{conversations, messages},
        statement::{statement, unnest},
    },
};

#[derive(Debug, Deserialize, ToSchema, Validate)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schema(examples(json!({"role": "user", "content": "Where is my order?", "actor": "u-17"})))]
pub struct MessageReport {
    #[serde(default)]
    pub id: RecordId,
    #[serde(default)]
    pub occurred_at: OccurredAt,
    pub role: Name,
    pub actor: Option<Name>,
    #[serde(deserialize_with = "Option::deserialize")]
    #[schema(required)]
    pub content: Option<Content>,
}

reported!(MessageReport);

#[derive(Queryable, Selectable, Serialize, ToSchema)]
#[diesel(table_name = messages)]
#[serde(rename_all = "camelCase")]
pub struct Message {
    #[serde(skip)]
    seq: i64,
    id: Name,
    occurred_at: DateTime<Utc>,
    role: Name,
    actor: Option<Name>,
    content: Option<StoredJson>,
}

impl Keyed for Message {
    type Key = TimeAndSequence;

    fn key(&self) -> TimeAndSequence {
        (Timestamp(self.occurred_at), self.seq)
    }

    fn weight(&self) -> usize {
        weight_of(&self.content)
    }
}

#[derive(Queryable, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Conversation {
    id: Name,
    started_at: DateTime<Utc>,
    last_message_at: DateTime<Utc>,
    message_count: i64,
}

impl Keyed for Conversation {
    type Key = TimeAndId;

    fn key(&self) -> TimeAndId {
        (Timestamp(self.started_at), self.id.clone())
    }
}

/// Adds messages, starting the conversation if need be, and says how many were new.
pub async fn append(connection: &mut Connection, id: &Name, messages: &[Cleared<MessageReport>]) -> Result<usize> {
    let times = || messages.iter().map(|message| *message.record.occurred_at);
    let Some((first, last)) = times().min().zip(times().max()) else { return Ok(0) };
    let appending = connection.transaction(async |connection| {
        // This locks the conversation, so that a purge takes it whole or not at all.
        let touch = statement(
            "INSERT INTO conversations AS c VALUES ($1, $2, $3, 0) ON CONFLICT (id) DO UPDATE
             SET started_at = least(c.started_at, $2), last_message_at = greatest(c.last_message_at, $3)",
        );
        touch.bind(id).bind(first).bind(last).execute(connection).await?;
        let mut added = 0_usize;
        for messages in in_statements(messages) {
            let insert = unnest!(messages, |Cleared { record, content, .. }| {
                conversation_id: id,
                id: &record.id,
                occurred_at: record.occurred_at,
                role: &record.role,
                actor: record.actor.as_ref(),
                content: content.json(),
            }, "INSERT INTO messages OVERRIDING USER VALUE SELECT 0, * FROM batch ON CONFLICT DO NOTHING");
            added += insert.execute(connection).await?;
        }
        let count = conversations::message_count;
        diesel::update(conversations::table.find(id)).set(count.eq(count + added as i64)).execute(connection).await?;
        Ok(added)
    });
    appending.await
}

pub async fn get(connection: &mut Connection, id: &Name) -> Result<Option<Conversation>> {
    Ok(conversations::table.find(id).get_result(connection).await.optional()?)
}

pub async fn delete(connection: &mut Connection, id: &Name) -> Result<bool> {
    Ok(diesel::delete(conversations::table.find(id)).execute(connection).await? > 0)
}

pub async fn list(connection: &mut Connection, page: &Seek<TimeAndId>) -> Result<Slice<Conversation>> {
    let query =
        seek!(conversations::table.into_boxed(), page, newest_first(conversations::started_at, conversations::id));
    Slice::read(query.load_stream(connection).await?, page.limit).await
}

pub async fn messages(connection: &mut Connection, id: &Name, page: &Seek<TimeAndSequence>) -> Result<Slice<Message>> {
    let all = messages::table.filter(messages::conversation_id.eq(id)).select(Message::as_select()).into_boxed();
    let query = seek!(all, page, oldest_first(messages::occurred_at, messages::seq));
    Slice::read(query.load_stream(connection).await?, page.limit).await
}
