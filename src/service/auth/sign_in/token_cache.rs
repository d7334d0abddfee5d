//! Caches verified tokens, because checking a signature costs more than all the rest of a decision.

use std::sync::{Arc, PoisonError, RwLock};

use foldhash::HashMap;

use super::claims::{Identity, Session};
use crate::store::auth::tokens::digest_of;

/// The cache's size is counted in actor and group names, because one token can carry hundreds of groups.
const MAX_CACHED_NAMES: usize = 100_000;

#[derive(Default)]
pub struct TokenCache(RwLock<Sessions>);

#[derive(Default)]
struct Sessions {
    by_digest: HashMap<[u8; 32], Session>,
    names: usize,
}

impl TokenCache {
    pub fn get(&self, bearer: &str) -> Option<Arc<Identity>> {
        let digest = digest_of(bearer);
        let sessions = self.0.read().unwrap_or_else(PoisonError::into_inner);
        sessions.by_digest.get(&digest).filter(|session| !session.has_expired()).map(|session| session.identity.clone())
    }

    /// Adds a token. A full cache is emptied first, which costs each token that is still in use one more verification.
    pub fn insert(&self, bearer: &str, session: Session) {
        let (digest, names) = (digest_of(bearer), 1 + session.identity.groups.len());
        let mut sessions = self.0.write().unwrap_or_else(PoisonError::into_inner);
        if sessions.names + names > MAX_CACHED_NAMES {
            *sessions = Sessions::default();
        }
        sessions.names += names;
        sessions.by_digest.insert(digest, session);
    }
}
