//! Conversations and their messages.

use chrono::{DateTime, Utc};
use diesel::{
    BoolExpressionMethods, ExpressionMethods, OptionalExtension, QueryDsl, Queryable, Selectable, SelectableHelper,
    sql_types::{BigInt, Text, Timestamptz},
};
use diesel_async::RunQueryDsl;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use validator::Validate;

use super::cleared::{Cleared, insert_children};
use crate::{
    base::values::{Name, Timestamp},
    policy::privacy::Content,
    store::{
        Connection, Result, Transaction,
        db::{
            paging::{Keyed, Seek, Slice, TimeAndId, TimeAndSequence, content_page, octet_length, seek},
            record::{OccurredAt, RecordId, reported},
            schema::{conversations, messages},
            statement::statement,
            unnest::unnest,
        },
        privacy::{
            encryption::{Keyring, MESSAGES, Sealer, StoredContent},
            held::HeldRows,
        },
        retention::purge::count_rows,
        tables::Table,
    },
};

#[derive(Debug, Clone, Deserialize, ToSchema, Validate)]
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
    pub actor: Option<Name>,
    content: Option<StoredContent>,
}

impl Keyed for Message {
    type Key = TimeAndSequence;

    fn key(&self) -> TimeAndSequence {
        (Timestamp(self.occurred_at), self.seq)
    }
}

#[derive(Queryable, Selectable, Serialize, ToSchema)]
#[diesel(table_name = conversations)]
#[serde(rename_all = "camelCase")]
pub struct Conversation {
    pub id: Name,
    started_at: DateTime<Utc>,
    last_message_at: DateTime<Utc>,
    pub message_count: i64,
    /// The application that it belongs to.
    pub app: Name,
}

type ConversationSql = (Text, Timestamptz, Timestamptz, BigInt, Text);

impl Keyed for Conversation {
    type Key = TimeAndId;

    fn key(&self) -> TimeAndId {
        (Timestamp(self.started_at), self.id.clone())
    }
}

/// A message with the id of its conversation.
type NewMessage = Cleared<(Name, MessageReport)>;

/// Counts messages into their conversations, starting each for the app of its first message unless it exists.
/// They stay locked, so that a purge takes each whole or not at all.
pub async fn open(connection: &mut Connection, mut messages: Vec<(&Name, &NewMessage)>) -> Result<Vec<Conversation>> {
    messages.sort_by_key(|(_, message)| &message.record.0);
    let opened = Vec::from_iter(messages.chunk_by(|a, b| a.1.record.0 == b.1.record.0).map(|own| {
        let times = own.iter().map(|(_, message)| *message.record.1.occurred_at).minmax().into_option();
        (&own[0].1.record.0, own[0].0, times.unwrap_or_default(), own.len() as i64)
    }));
    let batch = unnest!(opened, |&(id, app, times, count)| {
        id: id, app: app, started_at: times.0, last_message_at: times.1, message_count: count,
    });
    let open = batch.insert_into(
        "conversations AS c",
        "ON CONFLICT (id) DO UPDATE SET
             started_at = least(c.started_at, excluded.started_at), message_count = c.message_count + excluded.message_count,
             last_message_at = greatest(c.last_message_at, excluded.last_message_at)
         RETURNING id, started_at, last_message_at, message_count, app",
    );
    Ok(open.prepared().rows::<ConversationSql>().load(connection).await?)
}

/// Adds the messages that [`open`] has counted, and says of each whether it was new.
pub async fn append(connection: &mut Connection, sealer: &Sealer, messages: &[NewMessage]) -> Result<Vec<bool>> {
    let are_new = insert_children(connection, ("messages", "conversation_id"), messages, |messages| {
        unnest!(messages, |Cleared { record: (id, record), content, .. }| {
            conversation_id: id,
            id: &record.id,
            occurred_at: record.occurred_at,
            role: &record.role,
            actor: record.actor.as_ref(),
            content: sealer.seal(MESSAGES.within(id, *record.occurred_at, &record.id), content.json()),
        })
    });
    let (are_new, count) = (are_new.await?, conversations::message_count);
    let resent = messages.iter().zip(&are_new).filter(|(_, is_new)| !**is_new).counts_by(|(it, _)| &it.record.0);
    for (id, resent) in resent {
        diesel::update(conversations::table.find(id)).set(count.eq(count - resent as i64)).execute(connection).await?;
    }
    Ok(are_new)
}

pub async fn get(connection: &mut Connection, id: &Name) -> Result<Option<Conversation>> {
    Ok(conversations::table.find(id).select(Conversation::as_select()).get_result(connection).await.optional()?)
}

/// The conversation as if it had only one person's messages.
pub async fn part_of(connection: &mut Connection, id: &Name, actor: &Name) -> Result<Option<Conversation>> {
    let part = statement(
        "SELECT c.id, min(m.occurred_at), max(m.occurred_at), count(*), c.app
         FROM conversations c JOIN messages m ON m.conversation_id = c.id WHERE c.id = $1 AND m.actor = $2 GROUP BY c.id",
    );
    Ok(part.bind(id).bind(actor).rows::<ConversationSql>().get_result(connection).await.optional()?)
}

pub async fn lock(connection: &mut Connection, id: &Name) -> Result<Option<Conversation>> {
    let query = conversations::table.find(id).select(Conversation::as_select()).for_update();
    Ok(query.get_result(connection).await.optional()?)
}

pub async fn names(connection: &mut Connection, id: &Name, actor: &Name) -> Result<bool> {
    let theirs = messages::table.filter(messages::conversation_id.eq(id).and(messages::actor.eq(actor)));
    Ok(diesel::select(diesel::dsl::exists(theirs)).get_result(connection).await?)
}

/// The first thousand people whom its messages name.
pub async fn actors(connection: &mut Connection, id: &Name) -> Result<Vec<Name>> {
    let actors =
        statement("SELECT DISTINCT actor FROM messages WHERE conversation_id = $1 AND actor IS NOT NULL LIMIT 1000");
    Ok(actors.bind(id).rows::<Text>().load(connection).await?)
}

/// If not, no hold is placed until the transaction ends.
pub async fn is_held(transaction: &mut Transaction, id: &Name) -> Result<bool> {
    let held = HeldRows::against_deletion(Table::Conversations).among("id = $1");
    Ok(count_rows(transaction, "conversations", &held, id).await? > 0)
}

pub async fn delete(connection: &mut Connection, id: &Name) -> Result<()> {
    diesel::delete(conversations::table.find(id)).execute(connection).await?;
    Ok(())
}

pub async fn list(connection: &mut Connection, page: &Seek<TimeAndId>) -> Result<Slice<Conversation>> {
    let query =
        seek!(conversations::table.into_boxed(), page, newest_first(conversations::started_at, conversations::id));
    Ok(Slice::of(query.select(Conversation::as_select()).load(connection).await?, page.limit))
}

pub async fn messages(
    snapshot: &mut Transaction,
    keys: &Keyring,
    id: &Name,
    page: &Seek<TimeAndSequence>,
) -> Result<Slice<Message>> {
    let all = || messages::table.filter(messages::conversation_id.eq(id)).into_boxed();
    let query = || seek!(all(), page, oldest_first(messages::occurred_at, messages::seq));
    let page = content_page!(snapshot, query(), octet_length(messages::content), Message, page);
    keys.open_page(page, Some(id), |row| (MESSAGES.at(row.occurred_at, &row.id), &mut row.content))
}
