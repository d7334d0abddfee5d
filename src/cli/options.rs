//! The options that several commands share.

use std::{io::IsTerminal, path::PathBuf, str::FromStr};

use clap::{
    Args, CommandFactory, ValueEnum,
    builder::{PossibleValuesParser, TypedValueParser},
};
use strum::VariantArray;
use tracing_subscriber::{filter::Targets, prelude::*};

use super::Cli;
use crate::{
    policy::settings::Settings,
    service::{ADMIN_TOKEN, SettingsFile},
    store::{
        db::{cluster::Cluster, connection::Target},
        privacy::encryption::CONTENT_KEYS,
    },
};

/// Parses one word of a vocabulary, and lists them all in the help.
pub fn word<T>() -> impl TypedValueParser<Value = T>
where
    T: VariantArray + Into<&'static str> + FromStr<Err = strum::ParseError> + Copy + Send + Sync,
{
    PossibleValuesParser::new(T::VARIANTS.iter().map(|&word| word.into())).try_map(|word| word.parse::<T>())
}

#[derive(Args)]
pub struct DatabaseOptions {
    /// The PostgreSQL to use, also from DATABASE_URL; without one, a private cluster
    #[arg(long, env = "LLMGOV_DATABASE_URL", hide_env_values = true, value_name = "URL")]
    database_url: Option<String>,
    /// Where the private cluster lives [default: ~/.local/share/llmgov, as root /var/lib/llmgov]
    #[arg(long, env = "LLMGOV_DATA_DIR", value_name = "DIR")]
    data_dir: Option<PathBuf>,
}

impl DatabaseOptions {
    /// The database for a server. The cluster, if there is one, runs until it is dropped.
    pub fn serve(self) -> anyhow::Result<(Target, Option<Cluster>)> {
        self.open(Cluster::serve)
    }

    /// The database for any other command, which never creates a cluster.
    pub fn visit(self) -> anyhow::Result<(Target, Option<Cluster>)> {
        self.open(Cluster::open_existing)
    }

    fn open(
        self,
        open_cluster: fn(&std::path::Path) -> anyhow::Result<Cluster>,
    ) -> anyhow::Result<(Target, Option<Cluster>)> {
        // DATABASE_URL may be meant for another program, so llmgov's own options come first.
        let ambient = || std::env::var("DATABASE_URL").ok().filter(|url| !url.is_empty() && self.data_dir.is_none());
        if let Some(url) = self.database_url.clone().or_else(ambient) {
            return Ok((Target::from_url(url.trim())?, None));
        }
        let cluster = open_cluster(&self.data_dir.map_or_else(Cluster::default_directory, Ok)?)?;
        Ok((cluster.target()?, Some(cluster)))
    }
}

#[derive(Args)]
pub struct SettingsOptions {
    /// The settings file; without one, the defaults and the environment
    #[arg(long, env = "LLMGOV_SETTINGS", value_name = "FILE")]
    settings: Option<PathBuf>,
}

impl SettingsOptions {
    pub fn load(self) -> anyhow::Result<(SettingsFile, Settings)> {
        let command = Cli::command();
        let options = command.get_subcommands().chain([&command]).flat_map(clap::Command::get_arguments);
        let variables = options.filter_map(|option| option.get_env()?.to_str()).chain([ADMIN_TOKEN, CONTENT_KEYS]);
        let file = SettingsFile::new(self.settings);
        let settings = file.load(variables.map(str::to_owned).collect())?;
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
    /// `RUST_LOG` sets llmgov's own level. The database driver's debug lines would hold content, so
    /// other crates stay at warnings. The HTTP library would log each malformed request as an error.
    pub fn start(&self, is_server: bool) -> anyhow::Result<()> {
        let asked = std::env::var("RUST_LOG").ok().and_then(|level| level.parse().ok());
        let level = asked.unwrap_or(if is_server { tracing::Level::INFO } else { tracing::Level::WARN });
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
