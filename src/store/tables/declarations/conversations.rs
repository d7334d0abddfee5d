//! Declares the tables of conversations and their messages.

use crate::{
    policy::retention::Category,
    store::{
        db::sql::sql,
        privacy::{encryption::ContentColumn, ownership::own_conversations},
        retention::purge::Change,
        tables::{
            declaration::{ContentDeclaration, Declaration, Sharding},
            erasure::{EraseStrategy, Erasure, ErasureStage, Export, IS_ACTOR, IS_PERSON, Location, Parent, Record},
            holds::{HoldCoverage, is_held_as},
            retention::{Age, MainRows, PurgeMethod, Retention},
        },
    },
};

pub const MESSAGES: ContentColumn = ContentColumn::keyed_by_parent("messages", "content", "conversation_id");

pub fn conversations() -> Declaration {
    let (person, conversation) = (is_held_as("actor"), is_held_as("conversation"));
    Declaration {
        retention: Retention::purged(
            Category::Conversation,
            PurgeMethod::Main(MainRows::by(Age::since("last_message_at"))),
        ),
        legal_hold: HoldCoverage::Parents {
            rows: sql!("id {conversation} OR id IN ({owned})", conversation, owned = own_conversations(&person)),
            with_held_children: sql!("id IN (SELECT m.conversation_id FROM messages m WHERE m.actor {person})", person),
        },
        erasure: Erasure::Erased { stage: ErasureStage::Conversations, locations: |_| vec![owned_conversations()] },
        content: Vec::new(),
        sharding: Sharding::WithRuns { column: "id" },
    }
}

pub fn messages() -> Declaration {
    let (person, conversation) = (is_held_as("actor"), is_held_as("conversation"));
    Declaration {
        retention: Retention::purged(Category::Conversation, PurgeMethod::Cascade),
        legal_hold: HoldCoverage::Rows(sql!(
            "actor {person} OR conversation_id {conversation} OR conversation_id IN ({owned})",
            person,
            conversation,
            owned = own_conversations(&person)
        )),
        erasure: Erasure::Erased {
            stage: ErasureStage::Conversations,
            locations: |_| vec![messages_in_shared_conversations()],
        },
        content: vec![ContentDeclaration::by_age(&MESSAGES, Category::Conversation)],
        sharding: Sharding::WithParent { parent: "conversations", column: "conversation_id" },
    }
}

fn owned_conversations() -> Location {
    Location {
        condition: sql!("id IN ({owned})", owned = own_conversations(IS_PERSON)),
        strategy: EraseStrategy::Delete,
        export: Export::Whole(Record::Conversation, "id"),
        counter: Some(|erased| &mut erased.conversation),
    }
}

fn messages_in_shared_conversations() -> Location {
    let recount = "was_shared = true, (message_count, started_at, last_message_at) = (
        SELECT count(*), coalesce(min(m.occurred_at), started_at), coalesce(max(m.occurred_at), last_message_at)
        FROM messages m WHERE m.conversation_id = conversations.id AND m.actor IS DISTINCT FROM $1
    )";
    let parent = Parent {
        table: "conversations",
        key: "id",
        foreign_key: "conversation_id",
        children: IS_ACTOR,
        change: Change::Set(recount.into()),
    };
    Location {
        condition: sql!("actor = $1 AND conversation_id NOT IN ({owned})", owned = own_conversations(IS_PERSON)),
        strategy: EraseStrategy::WithParent { parent, change: Change::Delete },
        export: Export::Part(Record::Conversation, "conversation_id"),
        counter: Some(|erased| &mut erased.message),
    }
}
