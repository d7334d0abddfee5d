//! The settings as an operator reads them.

use serde::Serialize;
use sha2::{Digest, Sha256};
use strum::VariantArray;
use utoipa::ToSchema;

use super::Settings;
use crate::policy::{
    retention::{Category, GLOBAL_KEY, Remembered, WindowSource},
    vocabulary::vocabulary,
};

const UNKNOWN: &str = "unknown";
const ALWAYS_SHOWN: [&str; 4] = ["privacy.level", GLOBAL_KEY, "tools.dataClassEnforcement", "skills.minTrustLevel"];

vocabulary! {
    /// Where a value came from. `held` is the window of the last purge, kept because its key is lost.
    SettingSource { Default, File, Environment, Held }
}

#[derive(Debug, Clone, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct SettingRow {
    pub key: String,
    /// What is applied, or `unknown`.
    pub value: String,
    /// The one piece of code that answers for this key.
    pub resolver: &'static str,
    pub source: SettingSource,
    /// The text as it was configured.
    pub configured: Option<String>,
    /// True if the configured text could not be used.
    pub fell_back: bool,
    pub note: Option<String>,
}

vocabulary! {
    WarningCode {
        UnknownKey, UnknownVariable, RepeatedKey, BrokenValue, BrokenSchedule, Overridden, UnreadableFile,
        RestartNeeded, WindowHeld, JobOverdue,
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
pub struct Warning {
    pub code: WarningCode,
    pub message: String,
}

impl Warning {
    pub fn new(code: WarningCode, message: String) -> Self {
        Self { code, message }
    }
}

#[derive(Serialize, ToSchema)]
pub struct PolicyReadout {
    pub settings: Vec<SettingRow>,
    pub warnings: Vec<Warning>,
    /// A digest of all values in force; replicas that agree have the same one.
    pub fingerprint: String,
}

impl Settings {
    /// Without `all`, the four main keys and the retention windows that differ from the global one.
    pub fn readout(&self, remembered: &Remembered, all: bool) -> PolicyReadout {
        let shown_days = |days: Option<i64>| days.map_or(UNKNOWN.to_owned(), |days| days.to_string());
        let global_days = self.retention.global_days();
        let (mut settings, mut warnings, mut digest) = (Vec::new(), self.warnings.clone(), Sha256::new());

        for mut row in self.rows.iter().cloned() {
            let mut shown = all || ALWAYS_SHOWN.contains(&row.key.as_str());
            if row.key == GLOBAL_KEY {
                row.value = shown_days(global_days);
            } else if let Some(&category) = Category::VARIANTS.iter().find(|category| category.key() == row.key) {
                let window = self.retention.window(category, remembered);
                let days = window.map(|window| window.days);
                row.value = shown_days(days);
                shown |= days != global_days;
                if let Some(held) = window.filter(|window| window.held) {
                    let lost = if held.source == WindowSource::Override { &row.key } else { GLOBAL_KEY };
                    let note = format!(
                        "`{category}` is held at the {} days of its last purge, because `{lost}` is now missing or \
                         broken; give that key a valid value to lift the hold.",
                        held.days
                    );
                    warnings.push(Warning::new(WarningCode::WindowHeld, note.clone()));
                    (row.source, row.note) = (SettingSource::Held, Some(note));
                }
            }
            digest.update(format!("{}={}\n", row.key, row.value));
            settings.extend(shown.then_some(row));
        }
        PolicyReadout { settings, warnings, fingerprint: hex::encode(&digest.finalize()[..8]) }
    }
}
