//! Delivers the outbox, signed as Standard Webhooks specifies.

use std::time::Duration;

use anyhow::Context;
use base64::{Engine, engine::general_purpose::STANDARD};
use futures_util::future::join_all;
use itertools::{Either, Itertools};
use ring::hmac;
use url::Url;

use crate::{
    service::{Error, Result, Service, runtime::outbound},
    store::{
        self, Connection,
        notifications::{self, Delivery, Notification},
    },
};

const LONGEST_DELIVERY: Duration = Duration::from_secs(10);
const AT_ONCE: usize = 32;

#[derive(clap::Args)]
#[command(next_help_heading = "Notifications")]
pub struct WebhookOptions {
    /// Where to post notifications of approvals, budgets and failed jobs
    #[arg(long, env = "LLMGOV_WEBHOOK_URL", hide_env_values = true, value_name = "URL", requires = "webhook_secret")]
    webhook_url: Option<String>,
    /// The key that signs them: whsec_ and 24 to 64 bytes in base64
    #[arg(
        long,
        env = "LLMGOV_WEBHOOK_SECRET",
        hide_env_values = true,
        value_name = "SECRET",
        requires = "webhook_url"
    )]
    webhook_secret: Option<String>,
}

pub struct Webhook {
    client: reqwest::Client,
    url: Url,
    key: hmac::Key,
}

impl WebhookOptions {
    /// No error repeats either value: a chat's URL is a secret too.
    pub fn open(self) -> anyhow::Result<Option<Webhook>> {
        let Some((url, secret)) = self.webhook_url.zip(self.webhook_secret) else { return Ok(None) };
        let url = Url::parse(url.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.context("LLMGOV_WEBHOOK_URL must be an http or https URL")?;
        let key = secret
            .trim()
            .strip_prefix("whsec_")
            .and_then(|key| STANDARD.decode(key).ok())
            .filter(|key| key.len() >= 16);
        let key = key.context(
            "LLMGOV_WEBHOOK_SECRET must be whsec_ and a key in base64, such as `openssl rand -base64 32` prints",
        )?;
        let client = outbound::client_builder()?.timeout(LONGEST_DELIVERY);
        let client = if outbound::is_loopback(&url) { client.no_proxy() } else { client };
        Ok(Some(Webhook { client: client.build()?, url, key: hmac::Key::new(hmac::HMAC_SHA256, &key) }))
    }
}

impl Webhook {
    async fn post(&self, Delivery { id, body }: &Delivery) -> Result<(), String> {
        let timestamp = chrono::Utc::now().timestamp();
        let signature = STANDARD.encode(hmac::sign(&self.key, format!("{id}.{timestamp}.{body}").as_bytes()));
        let request = (self.client.post(self.url.clone()).body(body.clone()))
            .header("content-type", "application/json")
            .header("webhook-id", &**id)
            .header("webhook-timestamp", timestamp)
            .header("webhook-signature", format!("v1,{signature}"));
        let status =
            request.send().await.map_err(|cause| format!("{:#}", anyhow::Error::new(cause.without_url())))?.status();
        status.is_success().then_some(()).ok_or_else(|| format!("it answers {status}"))
    }
}

impl Service {
    /// Puts notifications into the outbox, if there is anywhere to send them.
    pub(crate) async fn notify(
        &self,
        connection: &mut Connection,
        notifications: &[&Notification],
    ) -> store::Result<()> {
        if self.webhook.is_some() && !notifications.is_empty() {
            notifications::insert(connection, notifications, crate::store::db::record::now()).await?;
        }
        Ok(())
    }

    /// Sends all that is due. It holds no connection while it waits for the receiver.
    pub(crate) async fn deliver_notifications(&self) -> Result<()> {
        let Some(webhook) = &self.webhook else { return Ok(()) };
        loop {
            let lease = LONGEST_DELIVERY.as_secs() as i64 + 5;
            let due = notifications::claim(
                &mut *self.background.connection().await?,
                AT_ONCE as i64,
                lease,
                crate::store::db::record::now(),
            )
            .await?;
            if due.is_empty() {
                return Ok(());
            }
            let outcomes = join_all(due.iter().map(|delivery| webhook.post(delivery))).await;
            let (delivered, failed) = (due.iter().zip(&outcomes)).partition_map(|(it, outcome)| {
                if outcome.is_ok() { Either::Left(&it.id) } else { Either::Right(&it.id) }
            });
            notifications::record_attempts(
                &mut *self.background.connection().await?,
                delivered,
                failed,
                crate::store::db::record::now(),
            )
            .await?;
            if let Some(Err(cause)) = outcomes.into_iter().reduce(Result::or) {
                return Err(Error::Undelivered(cause));
            }
        }
    }
}
