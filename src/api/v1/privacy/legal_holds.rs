//! The endpoints that place, list and lift legal holds.

use crate::{api::prelude::*, domain::legal_holds::LegalHold, service::NewLegalHold};

pub fn routes(config: &mut Routes) {
    config.service(place_legal_hold).service(get_legal_hold).service(list_legal_holds).service(lift_legal_hold);
}

/// Place a legal hold
///
/// Once this request is answered, no purge, content window, erasure or deletion removes what the hold covers. The
/// request can be repeated, also with a new reason.
#[utoipa::path(
    tag = "Content", security(("token" = ["privacy"])), params(("id" = Name, Path)), request_body = NewLegalHold,
    responses(
        (status = 200, description = "The hold, which is now in force.", body = LegalHold),
        (status = 409, description = "A hold on something else has that id."),
    ),
)]
#[put("/v1/legal-holds/{id}")]
async fn place_legal_hold(
    auth: Auth<Privacy>,
    service: Data<Service>,
    Id(id): Id,
    Json(new, _): Json<NewLegalHold>,
) -> Result {
    ok(&service.legal_holds.place(&auth, &id, new).await?)
}

/// Get a legal hold
#[utoipa::path(
    tag = "Content", security(("token" = ["privacy"])), params(("id" = Name, Path)),
    responses((status = 200, description = "The hold.", body = LegalHold)),
)]
#[get("/v1/legal-holds/{id}")]
async fn get_legal_hold(_: Auth<Privacy>, service: Data<Service>, Id(id): Id) -> Result {
    ok(&service.legal_holds.get(&id).await?)
}

/// List the legal holds
///
/// The holds are sorted by id.
#[utoipa::path(
    tag = "Content", security(("token" = ["privacy"])), params(PageQuery),
    responses((status = 200, description = "One page of the list.", body = Page<LegalHold>)),
)]
#[get("/v1/legal-holds")]
async fn list_legal_holds(_: Auth<Privacy>, service: Data<Service>, Paging(page): Paging<Name>) -> Result {
    ok(&Page::from(service.legal_holds.list(&page).await?))
}

/// Lift a legal hold
///
/// The next purge deletes the data whose retention window has ended, unless another hold covers it.
#[utoipa::path(
    tag = "Content", security(("token" = ["privacy"])), params(("id" = Name, Path)),
    responses((status = 204, description = "The hold was lifted.")),
)]
#[delete("/v1/legal-holds/{id}")]
async fn lift_legal_hold(auth: Auth<Privacy>, service: Data<Service>, Id(id): Id) -> Result {
    service.legal_holds.lift(&auth, &id).await?;
    Ok(HttpResponse::NoContent().finish())
}
