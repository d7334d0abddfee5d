//! Keeps a provider's keys fresh, one fetch at a time.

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

/// How long a withdrawn key can still be trusted while the provider is up.
const REFRESH_AFTER: Duration = Duration::from_secs(300);
const RETRY_AFTER: Duration = Duration::from_secs(30);
/// Between two fetches that tokens ask for, since anyone can send one with an unknown key.
const PAUSE: Duration = Duration::from_secs(5);
const LONGEST_FETCH: Duration = Duration::from_secs(5);

pub struct Provider {
    /// `None` until a fetch has succeeded. A fetch that fails changes nothing.
    pub keys: ArcSwapOption<KeySet>,
    discovery: Discovery,
    /// Held during a fetch.
    turn: Arc<Mutex<Fetches>>,
    runtime: Handle,
}

#[derive(Default)]
struct Fetches {
    last_ended: Option<Instant>,
    last_demanded: Option<Instant>,
}

impl Provider {
    pub fn follow(discovery: Discovery) -> anyhow::Result<Arc<Self>> {
        let runtime = Handle::try_current()?;
        let provider = Arc::new(Self { keys: ArcSwapOption::empty(), discovery, turn: Arc::default(), runtime });
        provider.runtime.spawn(Self::refresh_until_dropped(Arc::downgrade(&provider)));
        Ok(provider)
    }

    async fn refresh_until_dropped(provider: Weak<Self>) {
        while let Some(provider) = provider.upgrade() {
            let fetched = provider.fetch(&mut *provider.turn.lock().await).await;
            drop(provider);
            sleep(if fetched { REFRESH_AFTER } else { RETRY_AFTER }).await;
        }
    }

    /// Waits for a fetch that ends after `asked`: the one under way, or else a new one, unless a token just had one.
    pub async fn demand_keys(self: &Arc<Self>, asked: Instant) {
        let mut fetches = self.turn.clone().lock_owned().await;
        let is_answered = fetches.last_ended.is_some_and(|ended| ended > asked);
        if is_answered || fetches.last_demanded.is_some_and(|demanded| demanded.elapsed() < PAUSE) {
            return;
        }
        let provider = self.clone();
        // A task of its own, so that a caller who hangs up neither cancels the fetch nor escapes the pause.
        let fetching = self.runtime.spawn(async move {
            provider.fetch(&mut fetches).await;
            fetches.last_demanded = fetches.last_ended;
        });
        // It fails only at shutdown, and then the keys are as they were.
        let _ = fetching.await;
    }

    async fn fetch(&self, fetches: &mut Fetches) -> bool {
        let fetched = timeout(LONGEST_FETCH, self.discovery.keys()).await;
        let succeeded = match fetched.unwrap_or_else(|_| Err(anyhow!("no answer within {LONGEST_FETCH:?}"))) {
            Ok(keys) => {
                if !self.keys.load().as_ref().is_some_and(|held| held.has_same_keys(&keys)) {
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
        fetches.last_ended = Some(Instant::now());
        succeeded
    }
}
