//! Posts a notification to the webhook, signed as Standard Webhooks specifies.

use std::time::Duration;

use anyhow::Context;
use base64::{Engine, engine::general_purpose::STANDARD};
use chrono::{DateTime, Utc};
use ring::hmac;
use url::Url;

use crate::{
    service::{Result, runtime::outbound},
    store::notifications::Delivery,
};

pub(super) const DELIVERY_TIMEOUT: Duration = Duration::from_secs(10);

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
    /// No error repeats either value, because the URL of a chat's webhook is a secret too.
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
        let client = outbound::client_builder()?.timeout(DELIVERY_TIMEOUT);
        let client = if outbound::is_loopback(&url) { client.no_proxy() } else { client };
        Ok(Some(Webhook { client: client.build()?, url, key: hmac::Key::new(hmac::HMAC_SHA256, &key) }))
    }
}

impl Webhook {
    pub(super) async fn post(&self, Delivery { id, body }: &Delivery, now: DateTime<Utc>) -> Result<(), String> {
        let timestamp = now.timestamp();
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
