//! Reads the settings file and the environment, and follows the file's edits.

use std::{fs::File, io::Read, path::PathBuf, sync::Arc, time::Duration};

use tokio::sync::Mutex;

use crate::{
    policy::settings::{
        Settings, Sources,
        ini::{self, Entry},
    },
    service::{Result, Service, finished},
};

const LARGEST_FILE: u64 = 1 << 20;
/// An edit counts once two reads this far apart agree, so that a half-written file is never applied.
const SETTLING: Duration = Duration::from_millis(50);
const MOST_READS: usize = 40;

pub struct SettingsFile {
    path: Option<PathBuf>,
    refreshing: Mutex<()>,
    /// The settings that this replica last told the database of. A command has none: it may run with
    /// another file or environment than the service, so it only reads.
    pub(crate) shared: Mutex<Option<Arc<Settings>>>,
}

impl SettingsFile {
    pub fn new(path: Option<PathBuf>) -> Self {
        Self { path, refreshing: Mutex::default(), shared: Mutex::default() }
    }

    pub(crate) fn is_named(&self) -> bool {
        self.path.is_some()
    }

    /// The settings at start. `option_variables` are the `LLMGOV_` variables that are no settings.
    pub fn load(&self, option_variables: Vec<String>) -> anyhow::Result<Settings> {
        let variables = std::env::vars_os()
            .map(|(name, value)| (name.to_string_lossy().to_uppercase(), value.to_string_lossy().into_owned()));
        let environment =
            variables.filter(|(name, _)| name.starts_with("LLMGOV_") && !option_variables.contains(name)).collect();
        let settings =
            Settings::resolve(Sources { environment, option_variables, ..Sources::from_file(read(self.path.clone())) });
        if let Some(fatal) = settings.fatal() {
            anyhow::bail!("{}", fatal.message);
        }
        settings.warnings.iter().for_each(|warning| tracing::warn!("{}", warning.message));
        Ok(settings)
    }

    async fn read(&self) -> Result<Vec<Entry>, String> {
        let path = self.path.clone();
        finished(tokio::task::spawn_blocking(|| read(path))).await
    }
}

fn read(path: Option<PathBuf>) -> Result<Vec<Entry>, String> {
    let Some(path) = path else { return Ok(Vec::new()) };
    let mut bytes = Vec::new();
    let entries = match File::open(&path).and_then(|file| file.take(LARGEST_FILE + 1).read_to_end(&mut bytes)) {
        Err(error) => Err(error.to_string()),
        Ok(length) if length as u64 > LARGEST_FILE => Err("it is larger than 1 MiB".to_owned()),
        Ok(_) => ini::parse(&encoding_rs::UTF_8.decode(&bytes).0),
    };
    entries.map_err(|cause| format!("{}: {cause}", path.display()))
}

impl Service {
    /// Takes up any edit of the settings file, and has the database remember it.
    pub async fn refresh_settings(&self) -> Result<()> {
        self.follow_settings_file().await;
        self.share_settings_edit().await
    }

    pub(crate) fn apply_settings(&self, sources: Sources) {
        let (current, settings) = (self.policy().settings.clone(), Arc::new(Settings::resolve(sources)));
        let new_warnings = settings.warnings.iter().filter(|warning| !current.warnings.contains(warning));
        new_warnings.for_each(|warning| tracing::warn!("{}", warning.message));
        self.update_policy(|policy| policy.settings = settings.clone());
    }

    /// Needs no database, so that an outage delays no edit.
    pub(crate) async fn follow_settings_file(&self) {
        if !self.settings_file.is_named() {
            return;
        }
        let _only_reader = self.settings_file.refreshing.lock().await;
        let current = self.policy().settings.clone();
        let mut previous = None;
        for _ in 0..MOST_READS {
            let file = self.settings_file.read().await;
            if file == current.sources.file {
                break;
            }
            if previous.as_ref() == Some(&file) {
                tracing::info!("the settings file has changed");
                self.apply_settings(Sources { file, ..current.sources_to_edit() });
                break;
            }
            previous = Some(file);
            tokio::time::sleep(SETTLING).await;
        }
    }
}
