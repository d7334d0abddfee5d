//! `llmgov purge`, which runs one purge job and prints what it deleted.

use std::time::Duration;

use clap::Args;
use indicatif::ProgressBar;
use itertools::Itertools;

use super::{
    options::{COMMAND_LINE, DatabaseOptions, SettingsOptions, word},
    output::print,
};
use crate::{
    domain::{
        audit::Author,
        jobs::{CategoryResult, Trigger},
    },
    policy::jobs::JobName,
    service::{PurgeRequest, Service, Setup, WebhookOptions},
};

#[derive(Args)]
pub struct Purge {
    /// The job to run
    #[arg(value_parser = word::<JobName>())]
    job: JobName,
    #[command(flatten)]
    request: PurgeRequest,
    /// Print the result as JSON, in the form that the API returns
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    settings: SettingsOptions,
    #[command(flatten)]
    database: DatabaseOptions,
    #[command(flatten)]
    webhook: WebhookOptions,
}

impl Purge {
    pub async fn run(self, option_variables: &[String]) -> anyhow::Result<()> {
        let (settings, webhook) = (self.settings.load(option_variables)?, self.webhook.open()?);
        let clock = self.database.clock();
        let (target, _cluster) = self.database.open_existing()?;
        let service = Service::open(Setup {
            clock,

            target,
            settings,
            admin_token: None,
            sign_in: None,
            webhook,
            keys: Default::default(),
        })
        .await?;

        // The spinner is drawn only if standard error is a terminal.
        let spinner = ProgressBar::new_spinner();
        spinner.enable_steady_tick(Duration::from_millis(100));
        let describe = |result: &CategoryResult| describe(result, self.request.dry_run);
        let run = service
            .jobs
            .purge(&Author::named(COMMAND_LINE), self.job, self.request, Trigger::Cli, &|result| {
                spinner.set_message(describe(result))
            })
            .await;
        spinner.finish_and_clear();
        let report =
            if self.json { serde_json::to_string(&run?)? } else { run?.categories.0.iter().map(describe).join("\n") };
        print(&(report + "\n"))
    }
}

fn describe(result: &CategoryResult, dry_run: bool) -> String {
    let CategoryResult { category, days, deleted, held, kept_by_holds, emptied, .. } = result;
    let (would, held) = (if dry_run { "would be " } else { "" }, if *held { " (held)" } else { "" });
    let more = [(kept_by_holds, "kept by legal holds"), (emptied, "emptied of content")];
    let more =
        more.iter().filter(|(count, _)| **count > 0).map(|(count, what)| format!("; {count} {would}{what}")).join("");
    format!("{category:<12} {deleted:>10} {would}deleted, older than {days} days{held}{more}")
}
