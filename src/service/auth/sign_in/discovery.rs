//! Fetches a provider's keys, by way of its discovery document.

use anyhow::{Context, ensure};
use reqwest::{Client, StatusCode, header::ACCEPT};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;
use url::Url;

use super::{keys::KeySet, options::Issuer};
use crate::service::runtime::outbound::{self, is_https_or_loopback, is_loopback};

const LARGEST_DOCUMENT: usize = 1 << 20;
/// A token that names no key is tried against each.
const MOST_KEYS: usize = 100;

#[derive(Deserialize)]
struct Configuration {
    issuer: String,
    jwks_uri: String,
}

#[derive(Deserialize)]
struct Published {
    keys: Vec<Value>,
}

pub struct Discovery {
    issuer: Issuer,
    client: Client,
}

impl Discovery {
    pub fn new(issuer: Issuer) -> anyhow::Result<Self> {
        let builder = outbound::client_builder()?;
        let builder = if is_loopback(&issuer.discovery) { builder.no_proxy() } else { builder };
        // Fetches are minutes apart, so a kept connection would only be a stale one.
        Ok(Self { issuer, client: builder.pool_max_idle_per_host(0).build()? })
    }

    pub async fn keys(&self) -> anyhow::Result<KeySet> {
        let Issuer { name, discovery } = &self.issuer;
        let Configuration { issuer, jwks_uri } = self.get(discovery).await.with_context(|| discovery.to_string())?;
        ensure!(issuer == *name, "the provider calls itself {issuer:.200}, but --oidc-issuer is {name}");
        let address = Url::parse(&jwks_uri)
            .ok()
            .filter(|url| url.scheme() == "https" || (is_loopback(discovery) && is_https_or_loopback(url)))
            .context("the provider's jwks_uri is not an https URL")?;
        let Published { keys } = self.get(&address).await.with_context(|| address.to_string())?;
        ensure!(keys.len() <= MOST_KEYS, "the provider publishes more than {MOST_KEYS} keys");
        Ok(KeySet::new(keys))
    }

    async fn get<T: DeserializeOwned>(&self, url: &Url) -> anyhow::Result<T> {
        let request = self.client.get(url.clone()).header(ACCEPT, "application/json, application/jwk-set+json");
        let mut response = request.send().await.map_err(reqwest::Error::without_url)?;
        ensure!(response.status() == StatusCode::OK, "the answer is {}", response.status());
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await? {
            ensure!(body.len() + chunk.len() <= LARGEST_DOCUMENT, "the answer is over {LARGEST_DOCUMENT} bytes");
            body.extend_from_slice(&chunk);
        }
        Ok(serde_json::from_slice(&body)?)
    }
}
