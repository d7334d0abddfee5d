//! The options that several commands share.

use std::{io::IsTerminal, path::PathBuf, str::FromStr};

use clap::{
    Args, ValueEnum,
    builder::{PossibleValuesParser, TypedValueParser},
};
use strum::VariantArray;
use tracing_subscriber::{filter::Targets, prelude::*};

use crate::{
    base::clock::Clock,
    policy::settings::Settings,
    service::SettingsFile,
    store::db::{cluster::Cluster, connection::Target},
};

/// The author that the catalogue's history and the audit log show for changes made on the command line.
pub const COMMAND_LINE: &str = "command line";

/// Returns a parser for the variants of an enum, which also lists them in the help.
pub fn word<T>() -> impl TypedValueParser<Value = T>
where
    T: VariantArray + Into<&'static str> + FromStr<Err = strum::ParseError> + Copy + Send + Sync,
{
    PossibleValuesParser::new(T::VARIANTS.iter().map(|&word| word.into())).try_map(|word| word.parse::<T>())
}

#[derive(Args)]
pub struct DatabaseOptions {
    /// The URL of the PostgreSQL database, also read from DATABASE_URL; without one, llmgov runs a private cluster
    #[arg(long, env = "LLMGOV_DATABASE_URL", hide_env_values = true, value_name = "URL")]
    database_url: Option<String>,
    /// The directory of the private cluster [default: ~/.local/share/llmgov, as root /var/lib/llmgov]
    #[arg(long, env = "LLMGOV_DATA_DIR", value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// For tests: a file with the number of seconds by which llmgov's clock is ahead
    #[arg(long, hide = true)]
    clock_offset_file: Option<PathBuf>,
}

impl DatabaseOptions {
    pub fn clock(&self) -> Clock {
        self.clock_offset_file.as_deref().map(Clock::shifted_by).unwrap_or_default()
    }

    /// Opens the database for the server, and creates a private cluster if necessary. The cluster runs until it is
    /// dropped.
    pub fn open_or_create(self) -> anyhow::Result<(Target, Option<Cluster>)> {
        self.open(Cluster::serve)
    }

    /// Opens the database for any other command. It never creates a cluster.
    pub fn open_existing(self) -> anyhow::Result<(Target, Option<Cluster>)> {
        self.open(Cluster::open_existing)
    }

    fn open(
        self,
        open_cluster: fn(&std::path::Path) -> anyhow::Result<Cluster>,
    ) -> anyhow::Result<(Target, Option<Cluster>)> {
        // DATABASE_URL may be meant for another program, so llmgov's own options come first.
        let from_environment =
            || std::env::var("DATABASE_URL").ok().filter(|url| !url.is_empty() && self.data_dir.is_none());
        if let Some(url) = self.database_url.clone().or_else(from_environment) {
            return Ok((Target::from_url(url.trim())?, None));
        }
        let cluster = open_cluster(&self.data_dir.map_or_else(Cluster::default_directory, Ok)?)?;
        Ok((cluster.target()?, Some(cluster)))
    }
}

#[derive(Args)]
pub struct SettingsOptions {
    /// The settings file; without one, the defaults and the environment apply
    #[arg(long, env = "LLMGOV_SETTINGS", value_name = "FILE")]
    settings: Option<PathBuf>,
}

impl SettingsOptions {
    /// Loads the settings. `option_variables` are the environment variables that are known not to be settings.
    pub fn load(self, option_variables: &[String]) -> anyhow::Result<(SettingsFile, Settings)> {
        let file = SettingsFile::new(self.settings);
        let settings = file.load(option_variables.to_vec())?;
        Ok((file, settings))
    }
}

#[derive(Clone, Copy, ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

#[derive(Args)]
#[command(next_help_heading = "Logging")]
pub struct LogOptions {
    /// How log lines are written to standard error
    #[arg(long, env = "LLMGOV_LOG_FORMAT", global = true, default_value = "text", value_name = "FORMAT")]
    log_format: LogFormat,
    /// Log every request, not only changes and failures
    #[arg(long, env = "LLMGOV_LOG_REQUESTS", global = true, value_parser = clap::builder::BoolishValueParser::new())]
    log_requests: bool,
}

impl LogOptions {
    /// Starts logging. `RUST_LOG` sets only llmgov's own level. Other crates stay at warnings, because the database
    /// driver's debug lines would contain content. The HTTP library is silenced, because it would log each malformed
    /// request as an error.
    pub fn start(&self, is_server: bool) -> anyhow::Result<()> {
        let requested = std::env::var("RUST_LOG").ok().and_then(|level| level.parse().ok());
        let level = requested.unwrap_or(if is_server { tracing::Level::INFO } else { tracing::Level::WARN });
        let requests = if self.log_requests { ",llmgov::requests=debug" } else { "" };
        let filter: Targets = format!("warn,actix_http=off,llmgov={level},llmgov::upgrade=info{requests}").parse()?;
        let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
        let lines = match self.log_format {
            LogFormat::Text => lines.with_ansi(std::io::stderr().is_terminal()).boxed(),
            LogFormat::Json => lines.json().flatten_event(true).with_span_list(false).boxed(),
        };
        Ok(tracing_subscriber::registry().with(lines).with(filter).try_init()?)
    }
}
