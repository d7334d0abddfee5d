//! Keeps the database's memory of the settings, for holds that outlast a restart and to notice changes.

use std::sync::Arc;

use itertools::Itertools;

use crate::{
    policy::settings::{Settings, Sources},
    service::{Result, Service},
    store::{
        Connection,
        audit::{self, AuditAction, Author, TargetKind},
        db::locks::Lock,
        settings::{self, RememberedSetting},
    },
};

/// A key whose value in force has changed.
struct ChangedSetting {
    key: String,
    before: String,
    after: String,
}

impl Service {
    /// Holds what is broken at start.
    pub(crate) async fn recall_settings(&self) -> Result<()> {
        let stored = settings::load(&mut *self.background.connection().await?).await?;
        let last_good = stored.into_iter().filter_map(|row| Some((row.key, row.last_good?))).collect();
        self.apply_settings(Sources { last_good, ..self.policy().settings.sources.clone() });
        Ok(())
    }

    /// Makes this process a replica, whose settings are those in force. Call it before serving.
    pub async fn start_sharing_settings(&self) -> Result<()> {
        self.share(&mut *self.settings_file.shared.lock().await).await
    }

    /// Tells the database of an edit that it does not know yet.
    pub(crate) async fn share_settings_edit(&self) -> Result<()> {
        let mut shared = self.settings_file.shared.lock().await;
        match &*shared {
            Some(told) if !Arc::ptr_eq(told, &self.policy().settings) => self.share(&mut shared).await,
            _ => Ok(()),
        }
    }

    /// Also puts back a safer value that a replica with another file has overwritten.
    pub(crate) async fn keep_settings_shared(&self) -> Result<()> {
        let mut shared = self.settings_file.shared.lock().await;
        if shared.is_some() { self.share(&mut shared).await } else { Ok(()) }
    }

    async fn share(&self, told: &mut Option<Arc<Settings>>) -> Result<()> {
        let settings = self.policy().settings.clone();
        let has_file = self.settings_file.is_named();
        let compare = |stored: &[RememberedSetting]| differences(&settings, told.as_deref(), stored, has_file);
        let stored = settings::load(&mut *self.background.connection().await?).await?;
        if !compare(&stored).0.is_empty() {
            let mut transaction = self.background.transaction_under(Lock::Settings).await?;
            let (rows, changes) = compare(&settings::load(&mut transaction).await?);
            settings::save(&mut transaction, &rows).await?;
            if !changes.is_empty() {
                record_changes(&mut transaction, &changes).await?;
            }
            transaction.commit().await?;
        }
        *told = Some(settings);
        Ok(())
    }
}

/// Runs once for a change however many replicas make it, in the transaction that remembers it.
async fn record_changes(connection: &mut Connection, changes: &[ChangedSetting]) -> Result<()> {
    let described = changes
        .iter()
        .map(|ChangedSetting { key, before, after }| format!("{key} from {before} to {after}"))
        .join(", ");
    tracing::info!("the settings in force have changed: {described}");
    let entry = Author::default()
        .did(AuditAction::SettingsChanged, crate::store::db::record::now())
        .to(TargetKind::Settings, described);
    Ok(audit::record(connection, &[entry]).await?)
}

/// The rows to write, and the changes among them. A replica writes only the keys that it has
/// changed since it last `told`, or replicas with different files would take turns for ever.
fn differences(
    settings: &Settings,
    told: Option<&Settings>,
    stored: &[RememberedSetting],
    has_file: bool,
) -> (Vec<RememberedSetting>, Vec<ChangedSetting>) {
    let (told_values, told_good) =
        told.map(|told| (told.values(), told.sources_to_edit().last_good)).unwrap_or_default();
    let (good, last_good) = (settings.good_values(), settings.sources_to_edit().last_good);
    let (mut rows, mut changes) = (Vec::new(), Vec::new());
    for (key, value) in settings.values() {
        let old = stored.iter().find(|row| row.key == key);
        let mut new = old.cloned().unwrap_or_else(|| RememberedSetting {
            key: key.clone(),
            in_force: value.clone(),
            last_good: None,
        });
        if new.in_force != value && told_values.get(&key) != Some(&value) {
            let before = std::mem::replace(&mut new.in_force, value.clone());
            changes.push(ChangedSetting { key: key.clone(), before, after: value });
        }
        if let Some(own) = last_good.get(&key) {
            // A process that was started without its file has not removed a key on purpose.
            let is_meant = has_file || settings.sources.has_variable(&key);
            let is_news = is_meant && told_good.get(&key) != Some(own);
            let is_safer = |other: &String| good.contains_key(&key) && settings.is_safer(&key, own, other);
            if is_news || new.last_good.as_ref().is_none_or(is_safer) {
                new.last_good = Some(own.clone());
            }
        }
        rows.extend((old != Some(&new)).then_some(new));
    }
    (rows, changes)
}
