//! Writes the audit entries that have no transaction to go with. Each is committed before what it records.

use itertools::Itertools;

use super::{Caller, Result, Service};
use crate::{
    base::values::Name,
    store::audit::{self, AuditAction, AuditEntry, TargetKind},
};

/// An entry for each of the people, so that each of them can be looked up; with none, one about nobody.
pub(super) fn about_each<'a>(
    people: impl IntoIterator<Item = &'a Name>,
    entry: impl Fn() -> AuditEntry,
) -> Vec<AuditEntry> {
    people.into_iter().unique().map(Some).pad_using(1, |_| None).map(|person| entry().about(person)).collect()
}

impl Service {
    pub(super) async fn record_in_audit(&self, entries: &[AuditEntry]) -> Result<()> {
        Ok(audit::record(&mut *self.database.connection().await?, entries).await?)
    }

    pub(super) async fn audit_reading<'a>(
        &self,
        caller: &Caller,
        kind: TargetKind,
        target: &str,
        people: impl IntoIterator<Item = &'a Name>,
    ) -> Result<()> {
        self.record_in_audit(&about_each(people, || {
            caller.by.did(AuditAction::ContentRead, crate::store::db::record::now()).to(kind, target)
        }))
        .await
    }
}
