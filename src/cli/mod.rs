//! The command line.

mod options;
mod purge;
mod serve;

use std::io::Write;

use clap::{Parser, Subcommand};

use options::{DatabaseOptions, LogOptions};

use crate::{
    api::contract,
    policy::values::{Name, Timestamp},
    service::NewToken,
    store::{self, Database, tokens::Permission},
};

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
    /// Bring the database's tables up to date; `serve` does this too
    Migrate(DatabaseOptions),
    /// Print the OpenAPI specification
    Openapi,
}

#[derive(Subcommand)]
enum TokenCommand {
    /// Create a token and print its secret, which is not shown again
    Create {
        /// What the token is for; the catalogue's history shows it
        #[arg(long, default_value = "command line")]
        name: Name,
        /// What it may do; repeat the option, or separate with commas
        #[arg(long = "scope", visible_alias = "scopes", value_delimiter = ',', default_value = "admin", value_parser = options::word::<Permission>())]
        scopes: Vec<Permission>,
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
            Command::Token(TokenCommand::Create { name, scopes, expires_at, database }) => {
                let (token, secret) = NewToken { name, scopes, expires_at }
                    .generate()
                    .map_err(|fault| anyhow::anyhow!("--expires-at {}", fault.message))?;
                let (target, _cluster) = database.visit()?;
                let database = Database::pool(&target.into(), 1);
                database.migrate().await?;
                store::tokens::insert(&mut *database.connection().await?, &token).await?;
                print(&format!("{secret}\n"))
            }
            Command::Migrate(database) => {
                let (target, _cluster) = database.visit()?;
                let applied = Database::pool(&target.into(), 1).migrate().await?;
                print(&format!("The database is up to date; migrations applied now: {applied}.\n"))
            }
            Command::Openapi => print(&contract::generate()),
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
