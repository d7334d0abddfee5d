//! The lists that belong to no app: whoever has the scope sees all of them.

use super::{Error, Result, Service};
use crate::{
    base::values::Name,
    policy::{catalogue::Kind, jobs::JobName},
    store::{
        audit::{self, AuditEntry, AuditFilter},
        catalogue::{self, ChangesOf, RecordChange, RevisionEntry},
        db::paging::{Period, Seek, Slice, TimeAndId},
        retention::jobs::{self, JobRun},
        telemetry::log::{self, Log},
    },
};

impl Service {
    pub async fn log<L: Log>(&self, filter: &L::Filter, period: Period, page: &Seek<TimeAndId>) -> Result<Slice<L>> {
        Ok(log::list(&mut *self.reports.connection().await?, filter, period, page).await?)
    }

    pub async fn audit(
        &self,
        filter: &AuditFilter,
        period: Period,
        page: &Seek<TimeAndId>,
    ) -> Result<Slice<AuditEntry>> {
        Ok(audit::list(&mut *self.reports.connection().await?, filter, period, page).await?)
    }

    pub async fn job_runs(&self, job: JobName, page: &Seek<TimeAndId>) -> Result<Slice<JobRun>> {
        Ok(jobs::history(&mut *self.database.connection().await?, job, page, crate::store::db::record::now()).await?)
    }

    pub async fn revisions(&self, page: &Seek<i64>) -> Result<Slice<RevisionEntry>> {
        Ok(catalogue::revisions(&self.reports, page).await?)
    }

    pub async fn revision_changes(&self, revision: i64, page: &Seek<(i64, Kind, Name)>) -> Result<Slice<RecordChange>> {
        let latest = self.current_policy(&mut *self.database.connection().await?).await?.catalogue.revision;
        if !(1..=latest).contains(&revision) {
            return Err(Error::NoSuchRevision(revision));
        }
        Ok(catalogue::changes(&self.reports, ChangesOf::Revision(revision), page).await?)
    }
}
