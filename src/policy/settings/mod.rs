//! The settings in force. Each key is resolved once, here, for the readout and for all that acts on it.

pub mod ini;
mod lookup;
mod readout;

use std::{collections::BTreeMap, num::IntErrorKind, str::FromStr};

use chrono_tz::Tz;
use itertools::Itertools;
use strum::VariantArray;

use lookup::Lookup;
pub use lookup::{Configured, Sources};
pub use readout::{PolicyReadout, SettingRow, SettingSource, Warning, WarningCode};

use super::{
    jobs::{JOBS, JobName},
    retention::{self, Category, Retention},
    schedule::Schedule,
    vocabulary::{Enforcement, PolicyMode, PrivacyLevel, TrustLevel},
};

#[derive(Debug)]
pub struct Settings {
    pub privacy_level: PrivacyLevel,
    /// A broken level reads as `metadata`, but may have been meant as `none`.
    pub privacy_level_is_broken: bool,
    pub retention: Retention,
    pub data_class_enforcement: Enforcement,
    pub min_trust_level: TrustLevel,
    pub policy_mode: PolicyMode,
    pub operation_enforcement: Enforcement,
    pub telemetry_enabled: bool,
    pub budget_time_zone: Tz,
    /// The jobs that are not `off`.
    pub schedules: BTreeMap<JobName, Schedule>,
    pub sources: Sources,
    pub warnings: Vec<Warning>,
    rows: Vec<SettingRow>,
}

impl Settings {
    pub fn resolve(sources: Sources) -> Self {
        let mut lookup = Lookup::new(&sources);
        let level = lookup.key("privacy.level", "privacyLevel", word, PrivacyLevel::default());
        let global =
            lookup.key(retention::GLOBAL_KEY, "retentionWindow", |text| days(text, 1), retention::DEFAULT_DAYS);
        let data_class_enforcement = lookup.word("tools.dataClassEnforcement", "dataClassEnforcement");
        let min_trust_level = lookup.word("skills.minTrustLevel", "skillTrustFloor");
        let overrides = Category::VARIANTS
            .iter()
            .map(|&category| (category, lookup.key(&category.key(), "retentionWindow", |text| days(text, 0), 0)))
            .collect();
        let policy_mode = lookup.word("routing.policyMode", "routingPolicyMode");
        let operation_enforcement = lookup.word("routing.operationCapabilityEnforcement", "operationEnforcement");
        let telemetry_enabled = lookup.key("telemetry.enabled", "telemetrySwitch", switch, true).or(true);
        let budget_time_zone = lookup.key("budget.timeZone", "budgetTimeZone", time_zone, Tz::UTC).or(Tz::UTC);
        let schedules = JOBS.iter().filter_map(|job| Some((job.name, lookup.schedule(job)?))).collect();
        let (rows, warnings) = lookup.finish();
        Self {
            privacy_level: level.or(PrivacyLevel::default()),
            privacy_level_is_broken: matches!(level, Configured::Broken | Configured::Unreadable),
            retention: Retention { global, overrides },
            data_class_enforcement,
            min_trust_level,
            policy_mode,
            operation_enforcement,
            telemetry_enabled,
            budget_time_zone,
            schedules,
            sources,
            warnings,
            rows,
        }
    }

    /// What would keep a server from starting with these settings.
    pub fn fatal(&self) -> Option<&Warning> {
        let is_fatal = |code| matches!(code, WarningCode::UnreadableFile | WarningCode::BrokenSchedule);
        self.warnings.iter().find(|warning| is_fatal(warning.code))
    }

    /// `None` if `key` is a setting.
    pub fn nearest_if_unknown(&self, key: &str) -> Option<String> {
        lookup::nearest_if_unknown(key, &self.rows.iter().map(|row| row.key.clone()).collect_vec()).cloned()
    }
}

fn word<T: FromStr + VariantArray + std::fmt::Display>(text: &str) -> Result<T, String> {
    text.parse().map_err(|_| format!("it must be one of {}", T::VARIANTS.iter().join(", ")))
}

fn days(text: &str, least: i64) -> Result<i64, String> {
    match text.parse::<i64>() {
        Ok(days) if days >= least => Ok(days),
        Err(error) if *error.kind() == IntErrorKind::PosOverflow && !text.contains(|c: char| c > '9' || c == '.') => {
            Ok(i64::MAX)
        }
        _ => Err(format!("it must be whole days, {least} or more")),
    }
}

fn switch(text: &str) -> Result<bool, String> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "1" | "on" | "yes" => Ok(true),
        "false" | "0" | "off" | "no" => Ok(false),
        _ => Err("it must be true or false, 1 or 0, on or off, yes or no".into()),
    }
}

fn time_zone(text: &str) -> Result<Tz, String> {
    Tz::from_str_insensitive(text).map_err(|_| "it must be an IANA time zone such as Europe/Berlin".into())
}
