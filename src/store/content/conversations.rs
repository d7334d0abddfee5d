//! Stores conversations and their messages.

use diesel::{
    BoolExpressionMethods, ExpressionMethods, NullableExpressionMethods, OptionalExtension, QueryDsl, SelectableHelper,
    sql_types::{BigInt, Text, Timestamptz},
};
use diesel_async::RunQueryDsl;
use itertools::Itertools;

use super::filtered_record::{FilteredRecord, insert_children};
use crate::{
    base::values::Name,
    domain::{
        content::conversations::{Conversation, Message, MessageReport},
        paging::{Seek, Slice, TimeAndId, TimeAndSequence},
    },
    store::{
        Connection, Result, Transaction,
        db::{
            paging::{content_page, octet_length, seek},
            rows::row,
            schema::{conversations, messages},
            statement::statement,
            unnest::unnest,
        },
        privacy::{
            encryption::{Keyring, MESSAGES, Sealer},
            held::HeldRows,
        },
        retention::purge::count_rows,
        tables::Table,
    },
};

const MAX_ACTORS: i64 = 1_000;

row!(Message in messages { seq, id, occurred_at, role, actor, content });
row!(Conversation in conversations { id, started_at, last_message_at, message_count, app });

type ConversationSql = (Text, Timestamptz, Timestamptz, BigInt, Text);

/// A message with the id of its conversation.
type NewMessage = FilteredRecord<(Name, MessageReport)>;

/// Adds messages, each given with its app, to the counts of their conversations. A conversation that does not exist is
/// created for the app of its first message. The conversations stay locked, so that a purge deletes each whole or not
/// at all.
pub async fn open(connection: &mut Connection, mut messages: Vec<(&Name, &NewMessage)>) -> Result<Vec<Conversation>> {
    messages.sort_by_key(|(_, message)| &message.record.0);
    let by_conversation = messages.chunk_by(|(_, a), (_, b)| a.record.0 == b.record.0);
    let summaries = Vec::from_iter(by_conversation.map(|messages| {
        let (app, FilteredRecord { record: (id, _), .. }) = messages[0];
        let times = messages.iter().map(|(_, message)| *message.record.1.occurred_at);
        let (first_at, last_at) = times.minmax().into_option().unwrap_or_default();
        (id, app, first_at, last_at, messages.len() as i64)
    }));
    let batch = unnest!(summaries, |&(id, app, first_at, last_at, count)| {
        id: id, app: app, started_at: first_at, last_message_at: last_at, message_count: count,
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

/// Inserts the messages that [`open`] has counted, and returns for each whether it was new.
pub async fn append(connection: &mut Connection, sealer: &Sealer, messages: &[NewMessage]) -> Result<Vec<bool>> {
    let are_new = insert_children(connection, ("messages", "conversation_id"), messages, |messages| {
        unnest!(messages, |FilteredRecord { record: (id, record), content, .. }| {
            conversation_id: id,
            id: &record.id,
            occurred_at: record.occurred_at,
            role: &record.role,
            actor: record.actor.as_ref(),
            content: sealer.seal(MESSAGES.within(id, *record.occurred_at, &record.id), content.json()),
        })
    });
    let (are_new, count) = (are_new.await?, conversations::message_count);
    // Duplicates were counted too, so they are subtracted again.
    let duplicates = messages.iter().zip(&are_new).filter(|(_, is_new)| !**is_new).counts_by(|(it, _)| &it.record.0);
    for (id, duplicates) in duplicates {
        diesel::update(conversations::table.find(id))
            .set(count.eq(count - duplicates as i64))
            .execute(connection)
            .await?;
    }
    Ok(are_new)
}

pub async fn get(connection: &mut Connection, id: &Name) -> Result<Option<Conversation>> {
    Ok(conversations::table.find(id).select(Conversation::as_select()).get_result(connection).await.optional()?)
}

/// Returns the conversation as if it had only one person's messages.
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

pub async fn has_messages_from(connection: &mut Connection, id: &Name, actor: &Name) -> Result<bool> {
    let theirs = messages::table.filter(messages::conversation_id.eq(id).and(messages::actor.eq(actor)));
    Ok(diesel::select(diesel::dsl::exists(theirs)).get_result(connection).await?)
}

/// Returns the people whom a conversation's messages name, up to [`MAX_ACTORS`].
pub async fn actors(connection: &mut Connection, id: &Name) -> Result<Vec<Name>> {
    let named = messages::table.filter(messages::conversation_id.eq(id)).filter(messages::actor.is_not_null());
    Ok(named.select(messages::actor.assume_not_null()).distinct().limit(MAX_ACTORS).load(connection).await?)
}

/// Returns whether the conversation is under a legal hold. No new hold can be placed until the transaction ends.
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
