//! `llmgov key`, which generates and rotates the keys that encrypt content.

use std::time::Duration;

use anyhow::ensure;
use clap::Subcommand;
use indicatif::ProgressBar;
use itertools::Itertools;

use super::{options::DatabaseOptions, output::print};
use crate::store::{
    Database,
    db::{connection::Connector, migrations},
    privacy::encryption::{CONTENT_KEYS_VARIABLE, ContentColumn, Keyring, Progress, Rotation, needed_keys},
};

#[derive(Subcommand)]
pub enum KeyCommand {
    /// Print a new key for LLMGOV_CONTENT_KEYS
    Generate,
    /// Re-encrypt all content with the first key of LLMGOV_CONTENT_KEYS; this can be repeated, and can run while the
    /// service does
    Rotate {
        #[command(flatten)]
        database: DatabaseOptions,
    },
}

impl KeyCommand {
    pub async fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Generate => print(&format!("{}\n", Keyring::generate()?)),
            Self::Rotate { database } => rotate(database).await,
        }
    }
}

async fn rotate(database: DatabaseOptions) -> anyhow::Result<()> {
    let keys = Keyring::from_environment()?;
    let Some(first) = keys.ids().into_iter().next() else {
        anyhow::bail!("{CONTENT_KEYS_VARIABLE} is not set; `llmgov key generate` makes a key");
    };
    let clock = database.clock();
    let (target, _cluster) = database.open_existing()?;
    let connector = Connector::new(target);
    migrations::upgrade(&connector, false, clock.now()).await?;
    let database = Database::pool(&connector, 1, Duration::from_secs(600));

    // The spinner is drawn only if standard error is a terminal.
    let spinner = ProgressBar::new_spinner();
    let report = |column: &ContentColumn, progress: &Progress, is_done| match is_done {
        true => drop(spinner.suspend(|| print(&(describe(column, progress) + "\n")))),
        false => spinner.set_message(describe(column, progress)),
    };
    let is_intact = Rotation { database: &database, keys: &keys }.run(report).await;
    spinner.finish_and_clear();
    ensure!(is_intact?, "some content was changed or moved in the database; delete or restore it, and rotate again");

    let others =
        needed_keys(&mut *database.connection().await?).await?.into_iter().filter(|id| *id != first).join(", ");
    ensure!(
        others.is_empty(),
        "a replica still writes with the key {others}; give all of them {first} as their first key, and rotate again"
    );
    print(&format!("All content is under the key {first}. Only older backups need any other.\n"))
}

fn describe(column: &ContentColumn, Progress { rows, rewritten, damaged }: &Progress) -> String {
    let line = format!("{:<20} {rewritten:>10} of {rows} rows rewritten", column.to_string());
    match damaged.first() {
        Some(id) => format!("{line}; {} do not decrypt, such as `{id}`", damaged.len()),
        None => line,
    }
}
