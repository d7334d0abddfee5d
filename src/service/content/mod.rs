//! Content writes. Each finds the level in force, and filters before anything reaches the database.

mod runs;

use diesel_async::AsyncConnection;
use serde::Serialize;
use utoipa::ToSchema;

pub use runs::{NewRun, RunPatch, RunReceipt, RunSummary};

use super::{
    Error, Result, Service,
    batch::{Batch, Ingested},
    offload,
};
use crate::{
    policy::{
        privacy::{AppliedLevel, Content, Filter, Filtered, Levels, Treatment},
        values::Name,
        vocabulary::PrivacyLevel,
    },
    store::content::{
        Cleared,
        conversations::{self, MessageReport},
        evaluations::{self, EvaluationReport},
        skill_audit::{self, SkillAuditReport},
    },
};

#[derive(Serialize, ToSchema)]
pub struct IngestedContent {
    #[serde(flatten)]
    batch: Ingested,
    #[serde(flatten)]
    level: AppliedLevel,
}

/// Masking can take long, so it is done off the request's thread.
async fn filtered(filter: Filter, content: Option<Content>) -> Filtered {
    if masks(filter) { offload(move || filter.apply(content)).await } else { filter.apply(content) }
}

fn masks(filter: Filter) -> bool {
    matches!(filter.treatment(), Treatment::Masked | Treatment::MaskedAndCut)
}

/// Filters each record's content by its levels.
async fn cleared<R: Send + 'static>(records: Vec<(Option<Content>, Levels, R)>) -> Vec<Cleared<R>> {
    let is_slow = records.iter().any(|(_, levels, _)| masks(levels.filter()));
    let clear = |(content, levels, record): (_, Levels, _)| Cleared {
        record,
        content: levels.filter().apply(content),
        level: levels.level(),
    };
    let clear_all = move || records.into_iter().map(clear).collect();
    if is_slow { offload(clear_all).await } else { clear_all() }
}

fn weight<R>(rows: &[Cleared<R>]) -> usize {
    rows.iter().map(Cleared::weight).sum()
}

impl Service {
    pub async fn append_messages(&self, conversation: &Name, batch: Batch<MessageReport>) -> Result<IngestedContent> {
        let (messages, answer) = batch.open();
        let keep = |mut record: MessageReport| Cleared {
            content: Filter::CONVERSATION.apply(record.content.take()),
            record,
            level: PrivacyLevel::Full,
        };
        let rows = Vec::from_iter(messages.into_iter().map(keep));
        let mut connection = self.database.connection().await?;
        let accepted = conversations::append(&mut connection, conversation, &rows).await?;
        connection.release(weight(&rows));
        Ok(IngestedContent { batch: answer.with_accepted(accepted), level: AppliedLevel::new(Levels::LOOSEST) })
    }

    pub async fn report_evaluations(&self, batch: Batch<EvaluationReport>) -> Result<IngestedContent> {
        let (reports, answer) = batch.open();
        let mut connection = self.database.connection().await?;
        let policy = self.current_policy(&mut connection).await?;
        let mut level = AppliedLevel::new(policy.global_levels());
        let judge = |mut report: EvaluationReport| {
            let levels = policy.evaluation_levels(&report.model_id, report.provider.as_ref());
            (report.details.take(), level.admit(levels.as_ref().copied()), report)
        };
        let rows = cleared(reports.into_iter().map(judge).collect()).await;
        let accepted = connection
            .transaction::<_, Error, _>(async |connection| Ok(evaluations::insert(connection, &rows).await?))
            .await?;
        connection.release(weight(&rows));
        Ok(IngestedContent { batch: answer.with_accepted(accepted), level })
    }

    pub async fn report_skill_audit(&self, batch: Batch<SkillAuditReport>) -> Result<IngestedContent> {
        let ((reports, answer), levels) = (batch.open(), self.policy().global_levels());
        let rows =
            cleared(reports.into_iter().map(|mut report| (report.details.take(), levels, report)).collect()).await;
        let mut connection = self.database.connection().await?;
        let accepted = connection
            .transaction::<_, Error, _>(async |connection| Ok(skill_audit::insert(connection, &rows).await?))
            .await?;
        connection.release(weight(&rows));
        Ok(IngestedContent { batch: answer.with_accepted(accepted), level: AppliedLevel::new(levels) })
    }
}
