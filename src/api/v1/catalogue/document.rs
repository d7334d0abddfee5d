use std::future::{Ready, ready};

use actix_web::{
    FromRequest, HttpRequest,
    dev::Payload,
    http::{Method, StatusCode, header},
};

pub use crate::api::http::tagged;

use crate::{
    api::prelude::*,
    policy::catalogue::{CatalogueDocument, Change, ChangeSummary, Edit, Kind},
    service::{EditOptions, EditOutcome, Preconditions, offload},
    store::catalogue::{RecordChange, RevisionEntry},
};

pub fn routes(config: &mut Routes) {
    config.service(get_catalogue).service(put_catalogue).service(list_revisions).service(list_revision_changes);
}

#[derive(Deserialize, IntoParams, Validate)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct DryRun {
    /// Check and answer as usual, but change nothing.
    #[serde(default)]
    dry_run: bool,
}

/// Leave to edit the catalogue, on the request's terms.
pub struct Editing<N = Admin>(pub EditOptions, pub Auth<N>);

impl<N: Needs> FromRequest for Editing<N> {
    type Error = Problem;
    type Future = Ready<Result<Self>>;

    fn from_request(request: &HttpRequest, payload: &mut Payload) -> Self::Future {
        ready(Auth::<N>::from_request(request, payload).into_inner().and_then(|auth| {
            let dry_run = Query::<DryRun>::from_request(request, payload).into_inner()?.0.dry_run;
            let preconditions = Preconditions::from_request(request, payload).into_inner()?;
            let (may_create, author) = (request.method() == Method::PUT, auth.by.clone());
            Ok(Self(EditOptions { dry_run, preconditions, may_create, ..EditOptions::by(author) }, auth))
        }))
    }
}

#[derive(Serialize, ToSchema)]
pub struct CatalogueChanges {
    /// The revision now in force. It stays the same if nothing changed, and in a dry run.
    revision: i64,
    changes: Vec<ChangeSummary>,
}

impl From<&EditOutcome> for CatalogueChanges {
    fn from(outcome: &EditOutcome) -> Self {
        Self { revision: outcome.revision, changes: outcome.changes.iter().map(Change::summary).collect() }
    }
}

/// Get the whole catalogue
///
/// It can be sent back with `PUT` as it is.
#[utoipa::path(
    tag = "Catalogue", security(("token" = ["read"])),
    responses((status = 200, description = "All records, by id.", body = CatalogueDocument, headers(("ETag" = String, description = "The revision.")))),
)]
#[get("/v1/catalogue")]
async fn get_catalogue(_: Auth<Read>, service: Data<Service>) -> Result {
    let catalogue = service.policy().catalogue.clone();
    let mut response = tagged(StatusCode::OK, catalogue.revision);
    Ok(response.insert_header(header::ContentType::json()).body(offload(move || to_json(&catalogue.document())).await?))
}

/// Replace kinds of the catalogue
///
/// Replaces each kind that the body has, and leaves the others alone. It applies whole or not at all.
#[utoipa::path(
    tag = "Catalogue", security(("token" = ["admin"])), params(DryRun), request_body = CatalogueDocument,
    responses((status = 200, description = "What changed.", body = CatalogueChanges, headers(("ETag" = String, description = "The revision.")))),
)]
#[put("/v1/catalogue")]
async fn put_catalogue(Editing(options, _): Editing, service: Data<Service>, body: Body<Bulk>) -> Result {
    let document = body.into_json().await?;
    let outcome = service.edit_catalogue(options, move |_| Ok(Edit::from_document(&document))).await?;
    json(tagged(StatusCode::OK, outcome.revision), &CatalogueChanges::from(&outcome))
}

/// List the catalogue's revisions
///
/// Newest first: who changed what, before and after. A page ends early once it holds 8 MiB.
#[utoipa::path(
    tag = "Catalogue", security(("token" = ["read"])), params(PageQuery),
    responses((status = 200, description = "One page.", body = Page<RevisionEntry>)),
)]
#[get("/v1/catalogue/revisions")]
async fn list_revisions(_: Auth<Read>, service: Data<Service>, Paging(page): Paging<i64>) -> Result {
    ok(&Page::from(service.revisions(&page).await?))
}

/// List all changes of one revision
#[utoipa::path(
    tag = "Catalogue", security(("token" = ["read"])), params(("revision" = i64, Path, description = "The revision's number."), PageQuery),
    responses((status = 200, description = "One page, by kind and id.", body = Page<RecordChange>)),
)]
#[get("/v1/catalogue/revisions/{revision}/changes")]
async fn list_revision_changes(
    _: Auth<Read>,
    service: Data<Service>,
    Id(revision): Id<i64>,
    Paging(page): Paging<(i64, Kind, Name)>,
) -> Result {
    ok(&Page::from(service.revision_changes(revision, &page).await?))
}
