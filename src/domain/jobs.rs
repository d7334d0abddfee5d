//! The runs of the purge jobs, and their results.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    base::{values::Name, vocabulary::vocabulary},
    policy::{jobs::JobName, retention::Category},
};

vocabulary! {
    /// What started a job's run. `catchUp` makes up for a scheduled run that was missed.
    Trigger { Schedule, CatchUp, Api, Cli }
}

vocabulary! {
    #[schema(as = JobRunStatus)]
    RunOutcome { Running, Succeeded, Failed }
}

/// What a job's run did in one retention category.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct CategoryResult {
    pub category: Category,
    pub days: i64,
    /// The time before which rows have expired. It is null for a window so long that it keeps everything.
    pub cutoff: Option<DateTime<Utc>>,
    /// The number of conversations, runs or rows that were deleted or, in a dry run, would be.
    pub deleted: i64,
    /// Whether the last purge's window was used, because the setting that gave it is missing or invalid.
    pub held: bool,
    /// The number of expired conversations, runs or rows that a legal hold kept.
    #[serde(default)]
    #[schema(required)]
    pub kept_by_holds: i64,
    /// The number of pieces of content that `privacy.contentDays` emptied in rows that stay. A dry run also counts the
    /// content of rows that would be deleted.
    #[serde(default)]
    #[schema(required)]
    pub emptied: i64,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
pub struct CategoryResults(pub Vec<CategoryResult>);

/// One run of a purge job.
#[derive(Debug, Clone, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct JobRun {
    pub id: Name,
    pub job: JobName,
    pub trigger: Trigger,
    pub status: RunOutcome,
    pub dry_run: bool,
    pub started_at: DateTime<Utc>,
    pub finished_at: Option<DateTime<Utc>>,
    #[schema(value_type = Vec<CategoryResult>)]
    pub categories: CategoryResults,
    /// Why the run failed.
    pub error: Option<String>,
}
