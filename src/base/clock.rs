//! The time of day. Everything that needs it is handed a [`Clock`], so that tests can move it.

use std::{path::Path, sync::Arc};

use chrono::{DateTime, SubsecRound, TimeDelta, Utc};

/// By default this is the system's clock.
#[derive(Debug, Clone, Default)]
pub struct Clock {
    offset_file: Option<Arc<Path>>,
}

impl Clock {
    /// Makes a clock that is ahead of the system's by the number of seconds in a file. The file is read at each use,
    /// so a test can move the time of running replicas.
    pub fn shifted_by(offset_file: &Path) -> Self {
        Self { offset_file: Some(offset_file.into()) }
    }

    /// Returns the time as precisely as Postgres keeps it.
    pub fn now(&self) -> DateTime<Utc> {
        let seconds = self.offset_file.as_ref().and_then(|file| std::fs::read_to_string(file).ok()?.parse().ok());
        Utc::now().trunc_subsecs(6) + TimeDelta::seconds(seconds.unwrap_or(0))
    }
}
