//! The command line.

mod key;
mod options;
mod purge;
mod serve;

use std::{io::Write, time::Duration};

use clap::{Parser, Subcommand};
use heck::ToKebabCase;

use crate::{
    api::openapi,
    base::{
        input::Bounded,
        values::{Name, Timestamp},
    },
    policy::callers::Permission,
    service::NewToken,
    store::{
        self, Database,
        audit::Author,
        db::{connection::Connector, migrations},
    },
};
use options::{DatabaseOptions, LogOptions};

/// What the history and the audit log show in place of a token.
const COMMAND_LINE: &str = "command line";

/// Governance for LLM applications: tool policy, model routing, telemetry, privacy and retention.
#[derive(Parser)]
#[command(version)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    log: LogOptions,
}

#[derive(Subcommand)]
enum Command {
    /// Run the service
    Serve(serve::Serve),
    /// Run a purge job now
    Purge(purge::Purge),
    /// Manage API tokens
    #[command(subcommand)]
    Token(TokenCommand),
    /// Manage the keys that encrypt content
    #[command(subcommand)]
    Key(key::KeyCommand),
    /// Bring the database's tables up to date; `serve` does this too
    Migrate {
        /// Also sum up the reports again from the stored calls and events
        #[arg(long)]
        rebuild_reports: bool,
        /// Also spread the tables that grow over the workers of a Citus cluster
        #[arg(long)]
        distribute: bool,
        #[command(flatten)]
        database: DatabaseOptions,
    },
    /// Print the OpenAPI specification
    Openapi,
}

#[derive(Subcommand)]
enum TokenCommand {
    /// Create a token and print its secret, which is not shown again
    Create {
        /// What the token is for; the catalogue's history shows it
        #[arg(long, default_value = COMMAND_LINE)]
        name: Name,
        /// What it may do; repeat the option, or separate with commas
        #[arg(long = "scope", visible_alias = "scopes", value_delimiter = ',', default_value = "admin", value_parser = options::word::<Permission>())]
        scopes: Vec<Permission>,
        /// The application that it belongs to [default: its name]
        #[arg(long)]
        app: Option<Name>,
        /// A configuration that it may use, if not all; repeat the option for more
        #[arg(long = "configuration", value_name = "ID")]
        configurations: Vec<Name>,
        /// The only person whom it may act for
        #[arg(long, value_name = "ID")]
        actor: Option<Name>,
        /// When it stops working, as an RFC 3339 time
        #[arg(long, value_parser = |text: &str| Timestamp::try_from(compact_str::CompactString::from(text)))]
        expires_at: Option<Timestamp>,
        #[command(flatten)]
        database: DatabaseOptions,
    },
}

impl Cli {
    pub async fn run(self) -> anyhow::Result<()> {
        self.log.start(matches!(self.command, Command::Serve(_)))?;
        match self.command {
            Command::Serve(serve) => serve.run().await,
            Command::Purge(purge) => purge.run().await,
            Command::Token(TokenCommand::Create { name, scopes, app, configurations, actor, expires_at, database }) => {
                let configurations = (!configurations.is_empty()).then_some(Bounded(configurations));
                let (token, secret) = NewToken { name, scopes, app, configurations, actor, expires_at }
                    .generate(&Author::named(COMMAND_LINE))
                    .map_err(|fault| anyhow::anyhow!("--{} {}", fault.pointer.to_kebab_case(), fault.message))?;
                let (target, _cluster) = database.visit()?;
                let connector = Connector::new(target);
                migrations::upgrade(&connector, false).await?;
                store::auth::tokens::insert(&Database::pool(&connector, 1, Duration::from_secs(30)), &token, false)
                    .await?;
                print(&format!("{secret}\n"))
            }
            Command::Key(key) => key.run().await,
            Command::Migrate { rebuild_reports, distribute, database } => {
                let (target, _cluster) = database.visit()?;
                let connector = Connector::new(target);
                let applied = migrations::upgrade(&connector, rebuild_reports).await?;
                print(&format!("The database is up to date; migrations applied now: {applied}.\n"))?;
                if distribute {
                    let spread = migrations::distribute(&connector).await?;
                    print(&format!("It is spread over the workers; tables moved now: {spread}.\n"))?;
                }
                Ok(())
            }
            Command::Openapi => print(&openapi::generate()),
        }
    }
}

/// Unlike `print!`, this does not panic when the reader of a pipe has left.
fn print(text: &str) -> anyhow::Result<()> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}
