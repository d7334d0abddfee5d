//! Evaluation results, which give models their quality signal.

use chrono::{DateTime, Utc};
use diesel::{BoolExpressionMethods, ExpressionMethods, QueryDsl, Queryable, Selectable, SelectableHelper};
use diesel_async::RunQueryDsl;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use validator::Validate;

use super::cleared::{Cleared, in_statements};
use crate::{
    base::{
        values::{Name, Timestamp},
        vocabulary::PrivacyLevel,
    },
    policy::privacy::Content,
    store::{
        Connection, Database, Result,
        db::{
            paging::{Keyed, Period, Seek, Slice, TimeAndId, content_page, filter, octet_length, seek},
            record::{OccurredAt, RecordId, reported},
            revisions::Subject,
            schema::evaluations,
            unnest::unnest,
        },
        privacy::encryption::{EVALUATIONS, Keyring, Sealer, StoredContent},
    },
};

#[derive(Debug, Deserialize, ToSchema, Validate)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schema(examples(json!({"set": "faq", "modelId": "llama3.3:70b", "grader": "deterministic", "meanScore": 0.82})))]
pub struct EvaluationReport {
    #[serde(default)]
    pub id: RecordId,
    #[serde(default)]
    pub occurred_at: OccurredAt,
    pub set: Name,
    pub model_id: Name,
    pub provider: Option<Name>,
    /// Only the scores of `deterministic` count in routing.
    pub grader: Name,
    #[validate(range(min = 0.0, max = 1.0, message = "must be from 0 to 1"))]
    #[schema(minimum = 0, maximum = 1)]
    pub mean_score: f64,
    pub details: Option<Content>,
}

reported!(EvaluationReport);

#[derive(Queryable, Selectable, Serialize, ToSchema)]
#[diesel(table_name = evaluations)]
#[serde(rename_all = "camelCase")]
pub struct Evaluation {
    id: Name,
    occurred_at: DateTime<Utc>,
    #[diesel(column_name = set_name)]
    set: Name,
    model_id: Name,
    provider: Option<Name>,
    grader: Name,
    mean_score: f64,
    privacy_level: PrivacyLevel,
    /// The size of the details as they arrived, stored or not.
    details_bytes: Option<i32>,
    /// Null if they were dropped, or the token lacks the `content` scope.
    pub details: Option<StoredContent>,
}

impl Keyed for Evaluation {
    type Key = TimeAndId;

    fn key(&self) -> TimeAndId {
        (Timestamp(self.occurred_at), self.id.clone())
    }
}

filter!(EvaluationFilter for evaluations { set in set_name: Name, model_id: Name, grader: Name });

/// Says how many were new. Must run in a transaction.
pub async fn insert(
    connection: &mut Connection,
    sealer: &Sealer,
    evaluations: &[Cleared<EvaluationReport>],
) -> Result<usize> {
    let mut added = 0;
    for evaluations in in_statements(evaluations) {
        let insert = unnest!(evaluations, |Cleared { record, content, level }| {
            id: &record.id,
            occurred_at: record.occurred_at,
            set_name: &record.set,
            model_id: &record.model_id,
            provider: record.provider.as_ref(),
            grader: &record.grader,
            mean_score: record.mean_score,
            privacy_level: level,
            details_bytes: content.original_bytes(),
            details: sealer.seal(EVALUATIONS.at(*record.occurred_at, &record.id), content.json()),
        });
        added += insert.insert_into("evaluations", "ON CONFLICT DO NOTHING").execute(connection).await?;
    }
    // Last, since it makes all other reports of evaluations wait for the commit.
    Subject::Evaluations.bump(connection).await?;
    Ok(added)
}

pub async fn list(
    database: &Database,
    keys: &Keyring,
    filter: &EvaluationFilter,
    period: Period,
    page: &Seek<TimeAndId>,
) -> Result<Slice<Evaluation>> {
    let query = || seek!(filter.query(period), page, newest_first(evaluations::occurred_at, evaluations::id));
    let snapshot = &mut database.snapshot().await?;
    let page = content_page!(snapshot, query(), octet_length(evaluations::details), Evaluation, page);
    keys.open_page(page, None, |row| (EVALUATIONS.at(row.occurred_at, &row.id), &mut row.details))
}
