//! Keeps the settings in force in step with the settings file, and has the database remember them.

mod file;
mod memory;
mod watcher;

pub use file::SettingsFile;
pub use watcher::SettingsWatcher;
