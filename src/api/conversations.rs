use super::prelude::*;
use crate::{
    service::content::IngestedContent,
    store::{
        content::conversations::{self, Conversation, Message, MessageReport},
        paging::{TimeAndId, TimeAndSequence},
    },
};

pub fn routes(config: &mut Routes) {
    config.service(append_messages).service(list_messages).service(list_conversations).service(delete_conversation);
}

/// Add messages to a conversation
///
/// The first creates it. Messages are kept verbatim at every privacy level, until retention takes them.
#[utoipa::path(
    tag = "Content", security(("token" = ["runtime"])), params(("id" = Name, Path)),
    request_body(content = MessageReport, content_type = "application/x-ndjson"),
    responses((status = 200, description = "The good records are committed.", body = IngestedContent)),
)]
#[post("/v1/conversations/{id}/messages")]
async fn append_messages(
    _: Auth<Runtime>,
    service: Data<Service>,
    Id(id): Id,
    Records(batch): Records<MessageReport>,
) -> Result {
    ok(&service.append_messages(&id, batch).await?)
}

/// List a conversation's messages
///
/// Oldest first.
#[utoipa::path(
    tag = "Content", security(("token" = ["runtime"]), ("token" = ["content"])), params(("id" = Name, Path), PageQuery),
    responses((status = 200, description = "One page.", body = Page<Message>)),
)]
#[get("/v1/conversations/{id}/messages")]
async fn list_messages(
    _: Auth<RuntimeOrContent>,
    service: Data<Service>,
    Id(id): Id,
    Paging(page): Paging<TimeAndSequence>,
) -> Result {
    let messages =
        service.database.page(async |connection| conversations::messages(connection, &id, &page).await).await?;
    if messages.rows.is_empty() && conversations::get(&mut *service.database.connection().await?, &id).await?.is_none()
    {
        return Err(Error::NotFound("conversation", id).into());
    }
    ok(&Page::from(messages))
}

/// List conversations
///
/// The most recently started first.
#[utoipa::path(
    tag = "Content", security(("token" = ["content"])), params(PageQuery),
    responses((status = 200, description = "One page.", body = Page<Conversation>)),
)]
#[get("/v1/conversations")]
async fn list_conversations(_: Auth<Content>, service: Data<Service>, Paging(page): Paging<TimeAndId>) -> Result {
    ok(&Page::from(service.database.page(async |connection| conversations::list(connection, &page).await).await?))
}

/// Delete a conversation with its messages
#[utoipa::path(
    tag = "Content", security(("token" = ["runtime"]), ("token" = ["content"])), params(("id" = Name, Path)),
    responses((status = 204, description = "It is gone.")),
)]
#[delete("/v1/conversations/{id}")]
async fn delete_conversation(_: Auth<RuntimeOrContent>, service: Data<Service>, Id(id): Id) -> Result {
    if !conversations::delete(&mut *service.database.connection().await?, &id).await? {
        return Err(Error::NotFound("conversation", id).into());
    }
    Ok(HttpResponse::NoContent().finish())
}
