//! How long each category is kept, and the hold that stops a window from shrinking by accident.

use std::collections::BTreeMap;

use chrono::{DateTime, TimeDelta, Utc};

use super::{settings::Configured, vocabulary::vocabulary};

pub const DEFAULT_DAYS: i64 = 30;
pub const GLOBAL_KEY: &str = "privacy.retentionDays";
/// Nothing stored is this old, and a longer window would leave the calendar.
const FOREVER_DAYS: i64 = 365_000;

vocabulary! {
    /// A family of stored data with a retention window of its own.
    Category { Conversation, AgentRun, Approval, Telemetry, Evaluation, SkillAudit, Governance }
}

impl Category {
    pub fn key(self) -> String {
        format!("privacy.retention.{self}")
    }
}

vocabulary! {
    /// The key that gave a window.
    WindowSource { Default, Global, Override }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Window {
    pub days: i64,
    pub source: WindowSource,
    pub held: bool,
}

/// The window that each category was last purged with.
pub type Remembered = BTreeMap<Category, Window>;

/// The retention keys as they are configured. An override of 0 means that there is none.
#[derive(Debug, Clone)]
pub struct Retention {
    pub global: Configured<i64>,
    pub overrides: BTreeMap<Category, Configured<i64>>,
}

impl Retention {
    /// The global window, or `None` while the settings file cannot be read.
    pub fn global_days(&self) -> Option<i64> {
        (self.global != Configured::Unreadable).then(|| self.global.or(DEFAULT_DAYS))
    }

    /// The window in force, or `None` while the settings file cannot be read.
    pub fn window(&self, category: Category, remembered: &Remembered) -> Option<Window> {
        let own = self.overrides.get(&category).copied().unwrap_or(Configured::Missing);
        let (days, source) = match (own, self.global) {
            (Configured::Valid(days @ 1..), _) => (days, WindowSource::Override),
            (Configured::Unreadable, _) | (_, Configured::Unreadable) => return None,
            (_, Configured::Valid(days)) => (days, WindowSource::Global),
            _ => (DEFAULT_DAYS, WindowSource::Default),
        };
        let key_is_lost = |last: &Window| match last.source {
            WindowSource::Override => !matches!(own, Configured::Valid(_)),
            WindowSource::Global => source == WindowSource::Default,
            WindowSource::Default => false,
        };
        Some(match remembered.get(&category) {
            Some(last) if days < last.days && key_is_lost(last) => Window { held: true, ..*last },
            _ => Window { days, source, held: false },
        })
    }
}

/// Rows strictly older than this go. A huge window has no cutoff: it keeps everything.
pub fn cutoff(days: i64, now: DateTime<Utc>) -> Option<DateTime<Utc>> {
    (days < FOREVER_DAYS).then(|| now - TimeDelta::days(days))
}
