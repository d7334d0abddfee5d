//! The endpoints that store and list the skill audit.

use crate::{
    api::prelude::*,
    domain::{
        content::skill_audit::{SkillAuditEntry, SkillAuditFilter, SkillAuditReport},
        paging::TimeAndId,
    },
    service::content::IngestedContent,
};

pub fn routes(config: &mut Routes) {
    config.service(report_skill_audit).service(list_skill_audit);
}

/// Add to the skill audit
///
/// Entries cannot be changed; only retention and erasure remove them.
#[utoipa::path(
    tag = "Content", security(("token" = ["runtime"])),
    request_body(content = SkillAuditReport, content_type = "application/x-ndjson"),
    responses((status = 200, description = "The valid records were stored. Any others are listed as rejected.", body = IngestedContent)),
)]
#[post("/v1/skill-audit")]
async fn report_skill_audit(
    auth: Auth<Runtime>,
    service: Data<Service>,
    Records(batch): Records<SkillAuditReport>,
) -> Result {
    ok(&service.skill_audit.report(&auth, batch).await?)
}

/// List the skill audit
///
/// The newest entries come first. Only the `content` scope sees their `details`.
#[utoipa::path(
    tag = "Content", security(("token" = ["read"]), ("token" = ["content"])), params(PeriodQuery, SkillAuditFilter, PageQuery),
    responses((status = 200, description = "One page of the list.", body = Page<SkillAuditEntry>)),
)]
#[get("/v1/skill-audit")]
async fn list_skill_audit(
    auth: Auth<ReadOrContent>,
    service: Data<Service>,
    Within { period, .. }: Within,
    Query(filter): Query<SkillAuditFilter>,
    Paging(page): Paging<TimeAndId>,
) -> Result {
    ok(&Page::from(service.skill_audit.list(&auth, &filter, period, &page).await?))
}
