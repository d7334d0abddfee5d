//! `llmgov token`, which creates API tokens directly in the database.

use std::time::Duration;

use clap::Subcommand;
use heck::ToKebabCase;

use super::{
    options::{COMMAND_LINE, DatabaseOptions, word},
    output::print,
};
use crate::{
    base::{
        input::Bounded,
        values::{Name, Timestamp},
    },
    domain::audit::Author,
    policy::callers::Permission,
    service::NewToken,
    store::{
        self, Database,
        db::{connection::Connector, migrations},
    },
};

#[derive(Subcommand)]
pub enum TokenCommand {
    /// Create a token and print its secret, which is not shown again
    Create {
        /// The token's name, which the catalogue's history shows
        #[arg(long, default_value = COMMAND_LINE)]
        name: Name,
        /// A scope to grant; repeat the option, or separate scopes with commas
        #[arg(long = "scope", visible_alias = "scopes", value_delimiter = ',', default_value = "admin", value_parser = word::<Permission>())]
        scopes: Vec<Permission>,
        /// The application that the token belongs to [default: the token's name]
        #[arg(long)]
        app: Option<Name>,
        /// A configuration that the token may use; repeat the option for more [default: all]
        #[arg(long = "configuration", value_name = "ID")]
        configurations: Vec<Name>,
        /// The only person whom the token may act for
        #[arg(long, value_name = "ID")]
        actor: Option<Name>,
        /// When the token expires, as an RFC 3339 time
        #[arg(long, value_parser = |text: &str| Timestamp::try_from(compact_str::CompactString::from(text)))]
        expires_at: Option<Timestamp>,
        #[command(flatten)]
        database: DatabaseOptions,
    },
}

impl TokenCommand {
    pub async fn run(self) -> anyhow::Result<()> {
        let Self::Create { name, scopes, app, configurations, actor, expires_at, database } = self;
        let clock = database.clock();
        let configurations = (!configurations.is_empty()).then_some(Bounded(configurations));
        let (token, secret) = NewToken { name, scopes, app, configurations, actor, expires_at }
            .generate(&Author::named(COMMAND_LINE), clock.now())
            .map_err(|fault| anyhow::anyhow!("--{} {}", fault.pointer.to_kebab_case(), fault.message))?;
        let (target, _cluster) = database.open_existing()?;
        let connector = Connector::new(target);
        migrations::upgrade(&connector, false, clock.now()).await?;
        store::auth::tokens::insert(&Database::pool(&connector, 1, Duration::from_secs(30)), &token, false).await?;
        print(&format!("{secret}\n"))
    }
}
