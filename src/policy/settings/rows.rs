//! What is said about a key, and about what is amiss.

use serde::Serialize;
use utoipa::ToSchema;

use crate::base::vocabulary::vocabulary;

pub(super) const UNKNOWN: &str = "unknown";

vocabulary! {
    /// Where a value came from. `held` is a remembered value, kept because its key is lost.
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

impl SettingRow {
    /// Shows the row as held, and gives the warning that goes with that.
    pub(super) fn hold(&mut self, code: WarningCode, note: String) -> Warning {
        (self.source, self.note) = (SettingSource::Held, Some(note.clone()));
        Warning::new(code, note)
    }
}

vocabulary! {
    WarningCode {
        UnknownKey, UnknownVariable, RepeatedKey, BrokenValue, BrokenSchedule, Overridden, UnreadableFile,
        RestartNeeded, WindowHeld, JobOverdue, ValueHeld, LikelyTypo, MissingKey, FlawedRule, UnreadMessage,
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
