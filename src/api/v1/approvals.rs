//! The endpoints that request, list and decide approvals of tool calls.

use std::time::Duration;

use crate::{
    api::prelude::*,
    domain::{approvals::ApprovalFilter, paging::TimeAndId},
    service::approvals::{Approval, ApprovalDecision, ApprovalRequest},
};

pub fn routes(config: &mut Routes) {
    config.service(request_approval).service(get_approval).service(list_approvals).service(decide_approval);
}

/// Ask for a person's approval
///
/// An approval covers exactly one call: its app, configuration, task, tool, actor, run and arguments. Once it is
/// approved, ask for the live decision again, which then allows the call once.
#[utoipa::path(
    tag = "Approvals", security(("token" = ["runtime"])), request_body = ApprovalRequest,
    responses(
        (status = 201, description = "The new approval.", body = Approval),
        (status = 200, description = "The open approval that the same call already has.", body = Approval),
        (status = 404, description = "The configuration or the task is unknown."),
        (status = 409, description = "The call is blocked or needs no approval, or its run belongs to another app."),
    ),
)]
#[post("/v1/approvals")]
async fn request_approval(
    auth: Auth<Runtime>,
    service: Data<Service>,
    Json(request, _): Json<ApprovalRequest>,
) -> Result {
    let (is_new, approval) = service.approvals.request(&auth, request).await?;
    json(if is_new { HttpResponse::Created() } else { HttpResponse::Ok() }, &approval)
}

#[derive(Deserialize, IntoParams, Validate)]
#[into_params(parameter_in = Query)]
struct WaitQuery {
    /// The number of seconds to wait for a decision while the approval is pending (long polling).
    #[validate(range(max = 300, message = "must be at most 300"))]
    #[param(minimum = 0, maximum = 300)]
    wait: Option<u64>,
}

/// Get an approval, or wait for its decision
///
/// A signed-in person needs no scope for approvals that they requested or may decide.
#[utoipa::path(
    tag = "Approvals", security(("token" = ["runtime"]), ("token" = ["approve"]), ("token" = ["content"])), params(("id" = Name, Path), WaitQuery),
    responses((status = 200, description = "The approval.", body = Approval)),
)]
#[get("/v1/approvals/{id}")]
async fn get_approval(
    auth: Auth<SeesApprovals>,
    service: Data<Service>,
    Id(id): Id,
    Query(query): Query<WaitQuery>,
) -> Result {
    ok(&service.approvals.get(&auth, &id, Duration::from_secs(query.wait.unwrap_or(0))).await?)
}

/// List approvals
///
/// The newest come first. The `runtime` scope sees the approvals of its own app. A signed-in person needs no scope for
/// approvals that they requested or may decide.
#[utoipa::path(
    tag = "Approvals", security(("token" = ["runtime"]), ("token" = ["approve"]), ("token" = ["content"])), params(ApprovalFilter, PageQuery),
    responses((status = 200, description = "One page of the list.", body = Page<Approval>)),
)]
#[get("/v1/approvals")]
async fn list_approvals(
    auth: Auth<SeesApprovals>,
    service: Data<Service>,
    Query(filter): Query<ApprovalFilter>,
    Paging(page): Paging<TimeAndId>,
) -> Result {
    let page = Page::from(service.approvals.list(&auth, &filter, &page).await?);
    let now = service.clock.now();
    ok(&page.map(|row| Approval::at(row, now)))
}

/// Approve or reject a call
///
/// A signed-in person needs no scope. If rules name approvers, the person must be in one of each rule's groups, and
/// must not be the requester. Otherwise the requester or an admin decides.
#[utoipa::path(
    tag = "Approvals", security(("token" = ["approve"])), params(("id" = Name, Path)), request_body = ApprovalDecision,
    responses(
        (status = 200, description = "The updated approval.", body = Approval),
        (status = 403, description = "The caller lacks the scope, or the person may not decide this approval."),
        (status = 409, description = "The approval has already been decided, or has expired."),
    ),
)]
#[post("/v1/approvals/{id}/decision")]
async fn decide_approval(
    auth: Auth<Approves>,
    service: Data<Service>,
    Id(id): Id,
    Json(decision, _): Json<ApprovalDecision>,
) -> Result {
    ok(&service.approvals.decide(&auth, &id, decision).await?)
}
