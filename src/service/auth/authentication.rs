//! Finds the caller behind a bearer token, without asking the database.

use std::sync::Arc;

use foldhash::HashMap;

use super::sign_in::Identity;
use crate::{
    service::{Caller, Error, Result, Service},
    store::{self, Connection, auth::tokens::digest_of},
};

#[derive(Default)]
pub(crate) struct Tokens {
    revision: i64,
    by_digest: HashMap<Vec<u8>, Arc<Caller>>,
}

impl Service {
    /// Digests are compared, not secrets, so the time taken gives nothing away.
    pub fn holder_of(&self, token: &str) -> Result<Arc<Caller>> {
        let digest = digest_of(token);
        match &self.admin_token {
            Some((admin_digest, admin)) if *admin_digest == digest => Ok(admin.clone()),
            _ => self
                .tokens
                .load()
                .by_digest
                .get(&digest[..])
                .filter(|it| !it.has_expired())
                .cloned()
                .ok_or(Error::UnknownToken),
        }
    }

    pub fn has_sign_in(&self) -> bool {
        self.sign_in.is_some()
    }

    /// `None` if the bearer is no sign-in. It waits for the provider only for a key that is not at hand.
    pub async fn signed_in(&self, bearer: &str) -> Option<Result<Arc<Caller>>> {
        // A token that llmgov made has no dots, but `LLMGOV_ADMIN_TOKEN` may.
        let sign_in = self.sign_in.as_ref().filter(|_| bearer.contains('.'))?;
        let identity = match sign_in.known(bearer) {
            Some(identity) => Ok(identity),
            None if self.holder_of(bearer).is_ok() => return None,
            None => sign_in.verify(bearer).await.map_err(Error::from),
        };
        Some(identity.and_then(|identity| self.person(&identity)))
    }

    fn person(&self, identity: &Identity) -> Result<Arc<Caller>> {
        Caller::person(&self.policy.load().catalogue, &identity.actor, &identity.groups).map(Arc::new)
    }

    pub(crate) fn has_tokens_of(&self, revision: i64) -> bool {
        self.tokens.load().revision == revision
    }

    pub(crate) async fn reload_tokens(&self, connection: &mut Connection) -> Result<()> {
        let (known, revision) =
            (self.tokens.load_full(), store::db::revisions::Subject::Tokens.revision(connection).await?);
        let tokens = store::auth::tokens::in_force(connection).await?;
        let by_digest = tokens.into_iter().map(|token| (token.digest.clone(), Arc::new(token.into()))).collect();
        let stored = Arc::new(Tokens { revision, by_digest });
        self.tokens.rcu(|current| {
            if Arc::ptr_eq(current, &known) || revision > current.revision { &stored } else { current }.clone()
        });
        Ok(())
    }
}
