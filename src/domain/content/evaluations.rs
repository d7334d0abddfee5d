//! Evaluation results, which give models their quality signal.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use validator::Validate;

use super::StoredContent;
use crate::{
    base::{
        values::{Name, Timestamp},
        vocabulary::PrivacyLevel,
    },
    domain::{
        paging::{Keyed, TimeAndId, list_filter},
        record::{OccurredAt, RecordId, reported},
    },
    policy::privacy::Content,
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
    /// What graded the answers. Routing uses only the scores of the grader `deterministic`.
    pub grader: Name,
    #[validate(range(min = 0.0, max = 1.0, message = "must be from 0 to 1"))]
    #[schema(minimum = 0, maximum = 1)]
    pub mean_score: f64,
    pub details: Option<Content>,
}

reported!(EvaluationReport);

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Evaluation {
    pub id: Name,
    pub occurred_at: DateTime<Utc>,
    pub set: Name,
    pub model_id: Name,
    pub provider: Option<Name>,
    pub grader: Name,
    pub mean_score: f64,
    pub privacy_level: PrivacyLevel,
    /// The size in bytes of the details as they arrived, whether or not they were stored.
    pub details_bytes: Option<i32>,
    /// The details. Null if they were dropped, or if the token lacks the `content` scope.
    pub details: Option<StoredContent>,
}

impl Keyed for Evaluation {
    type Key = TimeAndId;

    fn key(&self) -> TimeAndId {
        (Timestamp(self.occurred_at), self.id.clone())
    }
}

list_filter!(EvaluationFilter { set: Name, model_id: Name, grader: Name });
