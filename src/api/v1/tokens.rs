//! The endpoints that create, list and revoke API tokens.

use crate::{
    api::prelude::*,
    domain::{auth::Token, paging::TimeAndId},
    service::NewToken,
};

pub fn routes(config: &mut Routes) {
    config.service(create_token).service(list_tokens).service(revoke_token);
}

#[derive(Serialize, ToSchema)]
struct CreatedToken {
    #[serde(flatten)]
    facts: Token,
    /// The token's secret. It is shown only in this response.
    token: String,
}

/// Create a token
#[utoipa::path(
    tag = "Tokens", security(("token" = ["admin"])), request_body = NewToken,
    responses((status = 201, description = "The token with its secret.", body = CreatedToken)),
)]
#[post("/v1/tokens")]
async fn create_token(auth: Auth<Admin>, service: Data<Service>, Json(new, _): Json<NewToken>) -> Result {
    let (facts, token) = service.auth.create_token(&auth, new).await?;
    json(HttpResponse::Created(), &CreatedToken { facts, token })
}

#[derive(Deserialize, IntoParams, Validate)]
#[into_params(parameter_in = Query)]
struct TokenQuery {
    /// If true, revoked tokens are listed too.
    #[serde(default)]
    revoked: bool,
}

/// List tokens
///
/// The newest tokens come first. Secrets are never listed, and neither is `LLMGOV_ADMIN_TOKEN`.
#[utoipa::path(
    tag = "Tokens", security(("token" = ["admin"])), params(TokenQuery, PageQuery),
    responses((status = 200, description = "One page of the list.", body = Page<Token>)),
)]
#[get("/v1/tokens")]
async fn list_tokens(
    _: Auth<Admin>,
    service: Data<Service>,
    Query(query): Query<TokenQuery>,
    Paging(page): Paging<TimeAndId>,
) -> Result {
    ok(&Page::from(service.auth.tokens(query.revoked, &page).await?))
}

/// Revoke a token
///
/// The token stops working on this replica at once, and on other replicas within a second.
#[utoipa::path(
    tag = "Tokens", security(("token" = ["admin"])), params(("id" = Name, Path)),
    responses((status = 204, description = "The token was revoked.")),
)]
#[delete("/v1/tokens/{id}")]
async fn revoke_token(auth: Auth<Admin>, service: Data<Service>, Id(id): Id) -> Result {
    service.auth.revoke_token(&auth, &id).await?;
    Ok(HttpResponse::NoContent().finish())
}
