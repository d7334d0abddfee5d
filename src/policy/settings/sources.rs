//! The sources that settings are resolved from: the file, the environment and the last good values.

use std::collections::BTreeMap;

use heck::ToShoutySnakeCase;

use super::{ini::Entry, last_good::Values};

#[derive(Debug, Clone, PartialEq)]
pub struct Sources {
    /// The file's entries, or why it cannot be read.
    pub file: Result<Vec<Entry>, String>,
    /// Schedules are read once, from the file as it was at start.
    pub file_at_start: Vec<Entry>,
    /// The `LLMGOV_` variables that are not command-line options, by upper-case name.
    pub environment: BTreeMap<String, String>,
    /// The variables that are command-line options, to suggest for a mistyped one.
    pub option_variables: Vec<String>,
    /// The last good values of the fail-safe keys. They come from this process if it has seen one, and otherwise from
    /// the database.
    pub last_good: Values,
}

impl Sources {
    pub fn from_file(file: Result<Vec<Entry>, String>) -> Self {
        let file_at_start = file.clone().unwrap_or_default();
        Self {
            file,
            file_at_start,
            environment: BTreeMap::new(),
            option_variables: Vec::new(),
            last_good: Values::new(),
        }
    }

    /// Sets `key` to `text`, overriding every other source.
    pub fn overlay(&mut self, key: &str, text: &str) {
        let other_key = |entry: &Entry| !entry.key.eq_ignore_ascii_case(key);
        self.file.iter_mut().for_each(|entries| entries.retain(other_key));
        self.file_at_start.retain(other_key);
        self.environment.insert(variable(key), text.to_owned());
    }

    pub fn has_variable(&self, key: &str) -> bool {
        self.environment.contains_key(&variable(key))
    }

    /// Returns whether a line or a variable looks meant for `key`, but is misspelt or in the wrong section.
    pub(super) fn has_near_miss(&self, key: &str) -> bool {
        let is_near = |name: &str, known: &str| {
            name.len().abs_diff(known.len()) <= 2
                && strsim::osa_distance(&name.to_lowercase(), &known.to_lowercase()) <= 2
        };
        let ends_alike = |name: &str| last_segment(name).eq_ignore_ascii_case(last_segment(key));
        self.file.iter().flatten().any(|entry| is_near(&entry.key, key) || ends_alike(&entry.key))
            || self.environment.keys().any(|name| is_near(name, &variable(key)))
    }
}

fn last_segment(key: &str) -> &str {
    key.rsplit_once('.').map_or(key, |(_, last)| last)
}

/// Returns the name of the environment variable that sets `key`.
pub(super) fn variable(key: &str) -> String {
    format!("LLMGOV_{}", key.to_shouty_snake_case())
}
