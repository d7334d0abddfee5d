//! The state of the jobs, of retention, and the policy readout that warns of both.

use chrono::{DateTime, Utc};
use serde::Serialize;
use strum::VariantArray;
use utoipa::ToSchema;

use crate::{
    domain::retention::Exemption,
    policy::{
        jobs::{JOBS, JobName},
        retention::{Category, WindowSource},
        settings::{PolicyReadout, Warning, WarningCode},
    },
    service::{Result, Service, privacy::encryption::Encryption},
    store::{
        self,
        db::paging::Seek,
        retention::{jobs::JobRun, windows},
    },
};

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct JobOverview {
    pub name: JobName,
    /// Cron fields in UTC, or `off`.
    schedule: String,
    categories: &'static [Category],
    next_run_at: Option<DateTime<Utc>>,
    last_run: Option<JobRun>,
    /// Dry runs do not count.
    pub last_success_at: Option<DateTime<Utc>>,
    /// A tick has brought no success within an hour, or by the tick after it.
    pub overdue: bool,
}

#[derive(Serialize, ToSchema)]
#[schema(as = PolicyReadout)]
pub struct Readout {
    #[serde(flatten)]
    #[schema(inline)]
    settings: PolicyReadout,
    encryption: Encryption,
}

#[derive(Serialize, ToSchema)]
pub struct RetentionReadout {
    items: Vec<CategoryRetention>,
    exempt: Vec<Exemption>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct CategoryRetention {
    category: Category,
    /// Null while the settings file cannot be read.
    days: Option<i64>,
    /// The category's own key gives the window.
    overridden: bool,
    /// The window is that of the last purge, because the key that gave it is missing or broken.
    held: bool,
    /// The time that the oldest row's age counts from.
    oldest_at: Option<DateTime<Utc>>,
    last_purged_at: Option<DateTime<Utc>>,
    /// The tables that its purge covers.
    stores: Vec<&'static str>,
}

impl Service {
    pub async fn jobs(&self) -> Result<Vec<JobOverview>> {
        let (settings, now) = (self.policy().settings.clone(), Utc::now());
        let connection = &mut self.database.connection().await?;
        let mut overviews = Vec::new();
        for job in JOBS.iter() {
            let (state, schedule) =
                (store::retention::jobs::state(connection, job.name).await?, settings.schedules.get(&job.name));
            overviews.push(JobOverview {
                name: job.name,
                schedule: schedule.map_or("off".to_owned(), ToString::to_string),
                categories: &job.categories,
                next_run_at: schedule.and_then(|schedule| schedule.next_after(now)),
                last_run: store::retention::jobs::history(
                    connection,
                    job.name,
                    &Seek { after: None, limit: 1 },
                    crate::store::db::record::now(),
                )
                .await?
                .rows
                .pop(),
                last_success_at: state.last_success_at,
                overdue: schedule.is_some_and(|schedule| schedule.is_overdue(state.caught_up_at, now)),
            });
        }
        Ok(overviews)
    }

    pub async fn policy_readout(&self, all: bool) -> Result<Readout> {
        self.refresh_settings().await?;
        let remembered = windows::load(&mut *self.database.connection().await?).await?.windows();
        let mut readout = self.policy().settings.readout(&remembered, all);
        readout.warnings.extend(self.jobs().await?.into_iter().filter(|job| job.overdue).map(
            |JobOverview { name, .. }| {
                Warning::new(
                    WarningCode::JobOverdue,
                    format!("`{name}` is overdue; GET /v1/jobs/{name}/runs shows why."),
                )
            },
        ));
        let catalogue = self.policy().catalogue.clone();
        readout.warnings.extend(crate::service::offload(move || catalogue.rule_warnings()).await);
        let encryption = self.encryption().await?;
        if let Err(cause) = encryption.check() {
            let message = format!("This replica cannot use the database's content: {cause}.");
            readout.warnings.push(Warning::new(WarningCode::MissingKey, message));
        }
        Ok(Readout { settings: readout, encryption })
    }

    pub async fn retention_readout(&self) -> Result<RetentionReadout> {
        self.refresh_settings().await?;
        let connection = &mut self.database.connection().await?;
        let (policy, memories) = (self.policy(), windows::load(connection).await?);
        let (remembered, mut items) = (memories.windows(), Vec::new());
        for &category in Category::VARIANTS {
            let window = policy.settings.retention.window(category, &remembered);
            items.push(CategoryRetention {
                category,
                days: window.map(|window| window.days),
                overridden: window.is_some_and(|window| window.source == WindowSource::Override),
                held: window.is_some_and(|window| window.held),
                oldest_at: store::retention::purge::oldest(connection, category).await?,
                last_purged_at: memories.of(category).and_then(|memory| memory.last_purged_at),
                stores: store::retention::purge::tables_of(category),
            });
        }
        Ok(RetentionReadout { items, exempt: store::retention::purge::exemptions() })
    }
}
