//! Keeps a provider's keys up to date, with at most one fetch in progress at a time.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use anyhow::anyhow;
use arc_swap::ArcSwapOption;
use tokio::{
    runtime::Handle,
    sync::Mutex,
    time::{Instant, sleep, timeout},
};

use super::{discovery::Discovery, keys::KeySet};

/// This bounds how long a withdrawn key is still trusted while the provider is up.
const REFRESH_INTERVAL: Duration = Duration::from_secs(300);
const RETRY_INTERVAL: Duration = Duration::from_secs(30);
/// Fetches that tokens cause are at least this far apart, because anyone can send a token with an unknown key.
const MIN_DEMAND_INTERVAL: Duration = Duration::from_secs(5);
const FETCH_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Provider {
    /// The keys are `None` until a fetch has succeeded. A failed fetch leaves them unchanged.
    pub keys: ArcSwapOption<KeySet>,
    discovery: Discovery,
    /// This is locked for the duration of a fetch.
    fetch_lock: Arc<Mutex<FetchTimes>>,
    runtime: Handle,
}

#[derive(Default)]
struct FetchTimes {
    last_ended: Option<Instant>,
    last_demanded: Option<Instant>,
}

impl Provider {
    /// Starts a background task that refreshes the keys for as long as the provider is in use.
    pub fn start(discovery: Discovery) -> anyhow::Result<Arc<Self>> {
        let runtime = Handle::try_current()?;
        let provider = Arc::new(Self { keys: ArcSwapOption::empty(), discovery, fetch_lock: Arc::default(), runtime });
        provider.runtime.spawn(Self::refresh_until_dropped(Arc::downgrade(&provider)));
        Ok(provider)
    }

    async fn refresh_until_dropped(provider: Weak<Self>) {
        while let Some(provider) = provider.upgrade() {
            let fetched = provider.fetch(&mut *provider.fetch_lock.lock().await).await;
            drop(provider);
            sleep(if fetched { REFRESH_INTERVAL } else { RETRY_INTERVAL }).await;
        }
    }

    /// Waits for a fetch that ends after `requested_at`: the one in progress, or else a new one. No new one is started
    /// if a token has caused one within [`MIN_DEMAND_INTERVAL`].
    pub async fn demand_keys(self: &Arc<Self>, requested_at: Instant) {
        let mut times = self.fetch_lock.clone().lock_owned().await;
        let is_answered = times.last_ended.is_some_and(|ended| ended > requested_at);
        if is_answered || times.last_demanded.is_some_and(|demanded| demanded.elapsed() < MIN_DEMAND_INTERVAL) {
            return;
        }
        let provider = self.clone();
        // The fetch is a separate task, so that a caller who disconnects can neither cancel it nor evade the rate
        // limit.
        let fetching = self.runtime.spawn(async move {
            provider.fetch(&mut times).await;
            times.last_demanded = times.last_ended;
        });
        // The task fails only at shutdown, and the keys are then unchanged.
        let _ = fetching.await;
    }

    async fn fetch(&self, times: &mut FetchTimes) -> bool {
        let fetched = timeout(FETCH_TIMEOUT, self.discovery.keys()).await;
        let succeeded = match fetched.unwrap_or_else(|_| Err(anyhow!("no answer within {FETCH_TIMEOUT:?}"))) {
            Ok(keys) => {
                if !self.keys.load().as_ref().is_some_and(|current| current.has_same_keys(&keys)) {
                    tracing::info!("read new keys from the sign-in provider");
                    self.keys.store(Some(keys.into()));
                }
                true
            }
            Err(error) => {
                tracing::warn!(error = format!("{error:#}"), "cannot fetch the sign-in provider's keys");
                false
            }
        };
        times.last_ended = Some(Instant::now());
        succeeded
    }
}
