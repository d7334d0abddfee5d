//! Evaluations and the skill audit. They belong to no app, and only their `details` are content.

use itertools::Itertools;

use super::filtering::{IngestedContent, cleared, weight};
use crate::{
    policy::{callers::Permission, privacy::AppliedLevel},
    service::{Caller, Result, Service, batch::Batch},
    store::{
        audit::TargetKind,
        content::{
            evaluations::{self, Evaluation, EvaluationFilter, EvaluationReport},
            skill_audit::{self, SkillAuditEntry, SkillAuditFilter, SkillAuditReport},
        },
        db::paging::{Period, Seek, Slice, TimeAndId},
    },
};

impl Service {
    pub async fn report_evaluations(&self, batch: Batch<EvaluationReport>) -> Result<IngestedContent> {
        let (reports, answer) = batch.open();
        let policy = self.current_policy(&mut *self.content.connection().await?).await?;
        let mut level = AppliedLevel::new(policy.global_levels());
        let judge = |mut report: EvaluationReport| {
            let levels = policy.evaluation_levels(&report.model_id, report.provider.as_ref());
            (report.details.take(), level.admit(levels.as_ref().copied()), report)
        };
        let rows = cleared(reports.into_iter().map(judge).collect()).await;
        let mut transaction = self.content.transaction().await?;
        let sealer = self.keys.sealer(&transaction).await?;
        transaction.carried(weight(&rows));
        let accepted = evaluations::insert(&mut transaction, &sealer, &rows).await?;
        transaction.commit().await?;
        Ok(IngestedContent { batch: answer.with_accepted(accepted), level })
    }

    pub async fn evaluations(
        &self,
        caller: &Caller,
        filter: &EvaluationFilter,
        period: Period,
        page: &Seek<TimeAndId>,
    ) -> Result<Slice<Evaluation>> {
        let mut results = evaluations::list(&self.reports, &self.keys, filter, period, page).await?;
        if !caller.may(Permission::Content) {
            results.rows.iter_mut().for_each(|result| result.details = None);
        } else if results.rows.iter().any(|result| result.details.is_some()) {
            self.audit_reading(caller, TargetKind::Evaluations, "", []).await?;
        }
        Ok(results)
    }

    pub async fn report_skill_audit(
        &self,
        caller: &Caller,
        mut batch: Batch<SkillAuditReport>,
    ) -> Result<IngestedContent> {
        batch.bind(|report| caller.bind_actor(&mut report.actor))?;
        let ((reports, answer), levels) = (batch.open(), self.policy().global_levels());
        let rows =
            cleared(reports.into_iter().map(|mut report| (report.details.take(), levels, report)).collect()).await;
        let mut transaction = self.content.transaction().await?;
        let sealer = self.keys.sealer(&transaction).await?;
        transaction.carried(weight(&rows));
        let accepted = skill_audit::insert(&mut transaction, &sealer, &rows).await?;
        transaction.commit().await?;
        Ok(IngestedContent { batch: answer.with_accepted(accepted), level: AppliedLevel::new(levels) })
    }

    pub async fn skill_audit(
        &self,
        caller: &Caller,
        filter: &SkillAuditFilter,
        period: Period,
        page: &Seek<TimeAndId>,
    ) -> Result<Slice<SkillAuditEntry>> {
        let mut entries = skill_audit::list(&self.reports, &self.keys, filter, period, page).await?;
        if !caller.may(Permission::Content) {
            entries.rows.iter_mut().for_each(|entry| entry.details = None);
        }
        let shown = entries.rows.iter().filter(|entry| entry.details.is_some()).collect_vec();
        if !shown.is_empty() {
            self.audit_reading(
                caller,
                TargetKind::SkillAudit,
                "",
                shown.iter().flat_map(|entry| &entry.actor).collect_vec(),
            )
            .await?;
        }
        Ok(entries)
    }
}
