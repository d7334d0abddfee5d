//! The endpoints that store, list and delete conversations and their messages.

use crate::{
    api::prelude::*,
    domain::{
        content::conversations::{Conversation, Message, MessageReport},
        paging::{TimeAndId, TimeAndSequence},
    },
    service::content::IngestedContent,
};

pub fn routes(config: &mut Routes) {
    config.service(append_messages).service(list_messages).service(list_conversations).service(delete_conversation);
}

/// Add messages to a conversation
///
/// The first message creates the conversation. Messages are kept verbatim at every privacy level, until their retention
/// window ends.
#[utoipa::path(
    tag = "Content", security(("token" = ["runtime"])), params(("id" = Name, Path)),
    request_body(content = MessageReport, content_type = "application/x-ndjson"),
    responses(
        (status = 200, description = "The valid records were stored. Any others are listed as rejected.", body = IngestedContent),
        (status = 409, description = "Another app's conversation has that id."),
    ),
)]
#[post("/v1/conversations/{id}/messages")]
async fn append_messages(
    auth: Auth<Runtime>,
    service: Data<Service>,
    Id(id): Id,
    Records(batch): Records<MessageReport>,
) -> Result {
    ok(&service.conversations.append_messages(&auth, id, batch).await?)
}

/// List a conversation's messages
///
/// The oldest messages come first.
#[utoipa::path(
    tag = "Content", security(("token" = ["runtime"]), ("token" = ["content"])), params(("id" = Name, Path), PageQuery),
    responses((status = 200, description = "One page of the list.", body = Page<Message>)),
)]
#[get("/v1/conversations/{id}/messages")]
async fn list_messages(
    auth: Auth<RuntimeOrContent>,
    service: Data<Service>,
    Id(id): Id,
    Paging(page): Paging<TimeAndSequence>,
) -> Result {
    ok(&Page::from(service.conversations.messages(&auth, &id, &page).await?))
}

/// List conversations
///
/// The most recently started conversations come first.
#[utoipa::path(
    tag = "Content", security(("token" = ["content"])), params(PageQuery),
    responses((status = 200, description = "One page of the list.", body = Page<Conversation>)),
)]
#[get("/v1/conversations")]
async fn list_conversations(_: Auth<Content>, service: Data<Service>, Paging(page): Paging<TimeAndId>) -> Result {
    ok(&Page::from(service.conversations.list(&page).await?))
}

/// Delete a conversation with its messages
#[utoipa::path(
    tag = "Content", security(("token" = ["runtime"]), ("token" = ["content"])), params(("id" = Name, Path)),
    responses(
        (status = 204, description = "The conversation was deleted."),
        (status = 409, description = "A legal hold covers the conversation, or some of its messages."),
    ),
)]
#[delete("/v1/conversations/{id}")]
async fn delete_conversation(auth: Auth<RuntimeOrContent>, service: Data<Service>, Id(id): Id) -> Result {
    service.conversations.delete(&auth, &id).await?;
    Ok(HttpResponse::NoContent().finish())
}
