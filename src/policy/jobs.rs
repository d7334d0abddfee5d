//! The purge jobs, as `jobs/*.toml` defines them.

use std::sync::LazyLock;

use heck::ToLowerCamelCase;
use serde::Deserialize;

use super::retention::Category;
use crate::base::vocabulary::vocabulary;

vocabulary! {
    /// A purge job.
    JobName { Privacy = "privacy-purge", Telemetry = "telemetry-purge", Governance = "governance-purge" }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Job {
    pub name: JobName,
    /// The default schedule, which a setting can replace.
    pub schedule: String,
    pub categories: Vec<Category>,
    #[serde(default)]
    pub trims_ledger: bool,
    #[serde(default)]
    pub trims_audit: bool,
}

/// The jobs, in the order of the variants of [`JobName`].
pub static JOBS: LazyLock<[Job; 3]> = LazyLock::new(|| {
    [
        include_str!("../../jobs/privacy-purge.toml"),
        include_str!("../../jobs/telemetry-purge.toml"),
        include_str!("../../jobs/governance-purge.toml"),
    ]
    .map(|definition| toml::from_str(definition).expect("the job definitions are valid"))
});

impl JobName {
    pub fn job(self) -> &'static Job {
        &JOBS[self as usize]
    }

    pub fn schedule_key(self) -> String {
        format!("jobs.{}.schedule", self.to_string().to_lower_camel_case())
    }
}
