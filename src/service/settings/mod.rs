//! Keeps the settings in force in step with the settings file.

pub(crate) mod file;
pub(crate) mod sharing;
