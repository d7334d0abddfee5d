//! The rows and the warnings of the settings readout.

use serde::Serialize;
use utoipa::ToSchema;

use crate::base::vocabulary::vocabulary;

pub(super) const UNKNOWN: &str = "unknown";

vocabulary! {
    /// Where a value came from. `held` is a last good value, which is kept because its key is broken, missing or
    /// unreadable.
    SettingSource { Default, File, Environment, Held }
}

/// One setting, with its value in force and where that came from.
#[derive(Debug, Clone, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct SettingRow {
    pub key: String,
    /// The value in force, or `unknown` while it cannot be determined.
    pub value: String,
    /// The name of the resolver, which is the one piece of code that interprets this key.
    pub resolver: &'static str,
    pub source: SettingSource,
    /// The text as it was configured.
    pub configured: Option<String>,
    /// True if the configured text could not be used.
    pub fell_back: bool,
    /// Why the value in force is not the configured one, if it is not.
    pub note: Option<String>,
}

impl SettingRow {
    /// Marks the row as keeping its last good value, and returns the matching warning.
    pub(super) fn mark_last_good(&mut self, code: WarningCode, note: String) -> Warning {
        (self.source, self.note) = (SettingSource::Held, Some(note.clone()));
        Warning::new(code, note)
    }
}

vocabulary! {
    /// The kind of a warning.
    WarningCode {
        UnknownKey, UnknownVariable, RepeatedKey, BrokenValue, BrokenSchedule, Overridden, UnreadableFile,
        RestartNeeded, WindowHeld, JobOverdue, ValueHeld, LikelyTypo, MissingKey, FlawedRule, UnreadMessage,
    }
}

/// A problem that does not stop the service, but that an operator should look at.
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
