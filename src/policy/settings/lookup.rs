//! Finds the text of a key among its sources, and notes where it came from and what is amiss.

use std::{collections::BTreeMap, fmt::Display, str::FromStr};

use heck::ToShoutySnakeCase;
use itertools::Itertools;
use strum::VariantArray;

use super::{
    SettingRow, SettingSource, Warning, WarningCode,
    ini::{self, Entry},
};
use crate::policy::{jobs::Job, schedule::Schedule};

#[derive(Debug, Clone, PartialEq)]
pub struct Sources {
    /// The file's entries, or why it cannot be read.
    pub file: Result<Vec<Entry>, String>,
    /// Schedules are read once, from the file as it was at start.
    pub file_at_start: Vec<Entry>,
    /// The `LLMGOV_` variables that are no command-line options, by upper-case name.
    pub environment: BTreeMap<String, String>,
    /// The variables that are command-line options, to suggest for a mistyped one.
    pub option_variables: Vec<String>,
}

impl Sources {
    pub fn from_file(file: Result<Vec<Entry>, String>) -> Self {
        let file_at_start = file.clone().unwrap_or_default();
        Self { file, file_at_start, environment: BTreeMap::new(), option_variables: Vec::new() }
    }

    /// These sources with `key` set above all others.
    pub fn overlay(&mut self, key: &str, text: &str) {
        let other_key = |entry: &Entry| !entry.key.eq_ignore_ascii_case(key);
        self.file.iter_mut().for_each(|entries| entries.retain(other_key));
        self.file_at_start.retain(other_key);
        self.environment.insert(variable(key), text.to_owned());
    }
}

/// What the sources say about one key.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Configured<T> {
    Missing,
    Valid(T),
    Broken,
    /// Only the file could say, and it cannot be read.
    Unreadable,
}

impl<T> Configured<T> {
    pub fn or(self, default: T) -> T {
        match self {
            Self::Valid(value) => value,
            _ => default,
        }
    }
}

fn variable(key: &str) -> String {
    format!("LLMGOV_{}", key.to_shouty_snake_case())
}

fn entries_of<'a>(entries: &'a [Entry], key: &str) -> Vec<&'a Entry> {
    entries.iter().filter(|entry| entry.key.eq_ignore_ascii_case(key)).collect()
}

pub(super) struct Lookup<'a> {
    sources: &'a Sources,
    file: Option<&'a [Entry]>,
    broken: WarningCode,
    rows: Vec<SettingRow>,
    warnings: Vec<Warning>,
}

impl<'a> Lookup<'a> {
    pub fn new(sources: &'a Sources) -> Self {
        let unreadable = sources.file.as_ref().err().map(|cause| {
            Warning::new(WarningCode::UnreadableFile, format!("The settings file cannot be used: {cause}."))
        });
        let file = sources.file.as_deref().ok();
        Self { sources, file, broken: WarningCode::BrokenValue, rows: Vec::new(), warnings: Vec::from_iter(unreadable) }
    }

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
                self.warn(self.broken, format!("`{key}` is set to `{}`, but {cause}.", text.unwrap_or_default()));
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

    pub fn word<T: FromStr + VariantArray + Display + Default>(&mut self, key: &str, resolver: &'static str) -> T {
        self.key(key, resolver, super::word, T::default()).or(T::default())
    }

    /// `None` for a job that is `off`.
    pub fn schedule(&mut self, job: &Job) -> Option<Schedule> {
        const OFF: &str = "off";
        let key = job.name.schedule_key();
        let text_in = |entries| entries_of(entries, &key).last().map(|entry| &entry.text);
        if self.sources.file.as_ref().is_ok_and(|now| text_in(now) != text_in(&self.sources.file_at_start)) {
            self.warn(WarningCode::RestartNeeded, format!("`{key}` was edited, and is only read at start."));
        }
        (self.file, self.broken) = (Some(&self.sources.file_at_start[..]), WarningCode::BrokenSchedule);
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

    pub fn finish(mut self) -> (Vec<SettingRow>, Vec<Warning>) {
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
        (self.rows, self.warnings)
    }

    fn warn(&mut self, code: WarningCode, message: String) {
        self.warnings.push(Warning::new(code, message));
    }
}

pub(super) fn nearest_if_unknown<'a>(name: &str, known: &'a [String]) -> Option<&'a String> {
    let name: String = name.to_ascii_lowercase().chars().take(100).collect();
    let distances = known.iter().map(|known| (strsim::levenshtein(&name, &known.to_ascii_lowercase()), known));
    distances.min().filter(|(distance, _)| *distance > 0).map(|(_, nearest)| nearest)
}
