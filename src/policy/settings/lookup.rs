//! Looks keys up in the sources of settings, and records where each value came from and what is wrong with it.

use std::fmt::Display;

use itertools::Itertools;

use super::{
    ini::{self, Entry},
    last_good::Configured,
    parse::FailSafeValue,
    rows::{SettingRow, SettingSource, UNKNOWN, Warning, WarningCode},
    sources::{Sources, variable},
};
use crate::policy::{jobs::Job, schedule::Schedule};

/// A key whose values have a safer direction, so that its last good value may be kept.
#[derive(Debug)]
pub(super) struct FailSafeKey {
    pub key: &'static str,
    /// The key's value, or `None` if it is broken or misspelt. A key that is left out has its default.
    pub good: Option<String>,
    pub is_safer: fn(&str, &str) -> bool,
}

fn entries_of<'a>(entries: &'a [Entry], key: &str) -> Vec<&'a Entry> {
    entries.iter().filter(|entry| entry.key.eq_ignore_ascii_case(key)).collect()
}

pub(super) struct Lookup<'a> {
    sources: &'a Sources,
    file: Option<&'a [Entry]>,
    /// The code of the warning for a value that cannot be parsed.
    broken_value_code: WarningCode,
    rows: Vec<SettingRow>,
    warnings: Vec<Warning>,
    fail_safe_keys: Vec<FailSafeKey>,
}

impl<'a> Lookup<'a> {
    pub fn new(sources: &'a Sources) -> Self {
        let unreadable = sources.file.as_ref().err().map(|cause| {
            Warning::new(WarningCode::UnreadableFile, format!("The settings file cannot be used: {cause}."))
        });
        let file = sources.file.as_deref().ok();
        Self {
            sources,
            file,
            broken_value_code: WarningCode::BrokenValue,
            rows: Vec::new(),
            warnings: Vec::from_iter(unreadable),
            fail_safe_keys: Vec::new(),
        }
    }

    /// Looks a key up and parses it, and adds its row to the readout.
    pub fn key<T: Display>(
        &mut self,
        key: &str,
        resolver: &'static str,
        parse: impl Fn(&str) -> Result<T, String>,
        default: impl Display,
    ) -> Configured<T> {
        let (source, text) = self.find(key);
        let (configured, note) = match text.map(&parse) {
            Some(Ok(value)) => (Configured::Valid(value), None),
            Some(Err(cause)) => {
                self.warn(
                    self.broken_value_code,
                    format!("`{key}` is set to `{}`, but {cause}.", text.unwrap_or_default()),
                );
                (Configured::Broken, Some(format!("The configured text is not used: {cause}.")))
            }
            None if source == SettingSource::Default => (Configured::Missing, None),
            None => (Configured::Unreadable, Some("The settings file cannot be read.".to_owned())),
        };
        let value = match &configured {
            Configured::Valid(value) => value.to_string(),
            _ => default.to_string(),
        };
        let (key, fell_back) = (key.to_owned(), note.is_some());
        self.rows.push(SettingRow { key, value, resolver, source, configured: text.map(Into::into), fell_back, note });
        configured
    }

    /// Looks up a retention window. While the file cannot be read it is shown as unknown, because a purge must not
    /// guess.
    pub fn window<T: Display>(
        &mut self,
        key: &str,
        parse: impl Fn(&str) -> Result<T, String>,
        default: T,
    ) -> Configured<T> {
        let configured = self.key(key, "retentionWindow", parse, default);
        if let (Configured::Unreadable, Some(row)) = (&configured, self.rows.last_mut()) {
            row.value = UNKNOWN.to_owned();
        }
        configured
    }

    /// Returns the value in force of a fail-safe key, and whether its configured text could not be used.
    pub fn fail_safe<T: FailSafeValue>(&mut self, key: &'static str, resolver: &'static str, default: T) -> (T, bool) {
        let configured = self.key(key, resolver, T::read, default);
        let kept = self.last_good_to_keep(key, configured, default);
        let is_lost = kept.is_some() || matches!(configured, Configured::Broken | Configured::Unreadable);
        (kept.unwrap_or(configured.or(default)), is_lost)
    }

    /// Returns the last good value of the key that was just looked up, if that value must stay in force.
    pub fn last_good_to_keep<T: FailSafeValue>(
        &mut self,
        key: &'static str,
        configured: Configured<T>,
        default: T,
    ) -> Option<T> {
        let good = match configured {
            Configured::Valid(value) => Some(value),
            Configured::Missing if !self.sources.has_near_miss(key) => Some(default),
            _ => None,
        };
        let is_safer = |a: &str, b: &str| T::read(a).is_ok_and(|a| T::read(b).is_ok_and(|b| a.is_safer_than(b)));
        self.fail_safe_keys.push(FailSafeKey { key, good: good.map(|value| value.to_string()), is_safer });

        let last_good = self.sources.last_good.get(key).filter(|_| good.is_none())?;
        let kept = T::read(last_good).ok()?.if_safer_than(default)?;
        let row = self.rows.last_mut().filter(|row| row.value != UNKNOWN)?;
        row.value = kept.to_string();
        let note = format!(
            "`{key}` keeps its last good value `{kept}`, because it is broken, misspelt or unreadable; \
             give it a valid value to change that."
        );
        self.warnings.push(row.mark_last_good(WarningCode::ValueHeld, note));
        Some(kept)
    }

    /// Returns the job's schedule, or `None` if it is `off`. From here on, keys are read from the file as it was at
    /// start.
    pub fn schedule(&mut self, job: &Job) -> Option<Schedule> {
        const OFF: &str = "off";
        let key = job.name.schedule_key();
        let text_in = |entries| entries_of(entries, &key).last().map(|entry| &entry.text);
        if self.sources.file.as_ref().is_ok_and(|now| text_in(now) != text_in(&self.sources.file_at_start)) {
            self.warn(WarningCode::RestartNeeded, format!("`{key}` was edited, and is only read at start."));
        }
        (self.file, self.broken_value_code) = (Some(&self.sources.file_at_start[..]), WarningCode::BrokenSchedule);
        let checked = |text: &str| match text.eq_ignore_ascii_case(OFF) {
            true => Ok(OFF.to_owned()),
            false => text.parse::<Schedule>().map(|schedule| schedule.to_string()),
        };
        self.key(&key, "jobSchedule", checked, &job.schedule).or(job.schedule.clone()).parse().ok()
    }

    fn find(&mut self, key: &str) -> (SettingSource, Option<&'a str>) {
        let entries = entries_of(self.file.unwrap_or_default(), key);
        if entries.len() > 1 {
            let lines = entries.iter().map(|entry| entry.line).join(", ");
            self.warn(WarningCode::RepeatedKey, format!("`{key}` is set on lines {lines}; the last one counts."));
        }
        let variable = variable(key);
        match (self.sources.environment.get(&variable), entries.last()) {
            (Some(text), in_file) => {
                if let Some(Entry { line, .. }) = in_file {
                    self.warn(
                        WarningCode::Overridden,
                        format!("`{key}` on line {line} is overridden by `{variable}`."),
                    );
                }
                (SettingSource::Environment, Some(ini::unquote(text)))
            }
            (None, Some(entry)) => (SettingSource::File, Some(&entry.text)),
            (None, None) if self.file.is_none() => (SettingSource::File, None),
            (None, None) => (SettingSource::Default, None),
        }
    }

    pub fn finish(mut self) -> (Vec<SettingRow>, Vec<Warning>, Vec<FailSafeKey>) {
        let keys = self.rows.iter().map(|row| row.key.clone()).collect_vec();
        for Entry { key, line, .. } in self.sources.file.iter().flatten() {
            if let Some(nearest) = nearest_if_unknown(key, &keys) {
                let message = format!("`{key}` on line {line} is not a setting; the nearest is `{nearest}`.");
                self.warn(WarningCode::UnknownKey, message);
            }
        }
        let variables = keys.iter().map(|key| variable(key)).chain(self.sources.option_variables.clone()).collect_vec();
        for name in self.sources.environment.keys() {
            if let Some(nearest) = nearest_if_unknown(name, &variables) {
                let message = format!("`{name}` is not a variable of llmgov; the nearest is `{nearest}`.");
                self.warn(WarningCode::UnknownVariable, message);
            }
        }
        (self.rows, self.warnings, self.fail_safe_keys)
    }

    fn warn(&mut self, code: WarningCode, message: String) {
        self.warnings.push(Warning::new(code, message));
    }
}

/// Returns the known name that is most like `name`, or `None` if `name` is itself known.
pub(super) fn nearest_if_unknown<'a>(name: &str, known: &'a [String]) -> Option<&'a String> {
    let name: String = name.to_ascii_lowercase().chars().take(100).collect();
    let distances = known.iter().map(|known| (strsim::levenshtein(&name, &known.to_ascii_lowercase()), known));
    distances.min().filter(|(distance, _)| *distance > 0).map(|(_, nearest)| nearest)
}
