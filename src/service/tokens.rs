//! Who is calling.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use foldhash::HashMap;
use itertools::Itertools;
use serde::Deserialize;
use utoipa::ToSchema;
use validator::Validate;

use super::{Error, Result, Service};
use crate::{
    policy::{
        input::{Fault, list},
        values::{Name, Timestamp},
    },
    store::{
        self, Connection,
        catalogue::Author,
        revisions::Subject,
        tokens::{Permission, Token, digest_of},
    },
};

#[derive(Deserialize, ToSchema, Validate)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewToken {
    /// What it is for. The catalogue's history shows it.
    pub name: Name,
    #[serde(deserialize_with = "list")]
    #[validate(length(min = 1, message = "must name at least one of `read`, `runtime`, `content`, `admin`"))]
    #[schema(min_items = 1)]
    pub scopes: Vec<Permission>,
    /// Without one, it works until it is revoked.
    pub expires_at: Option<Timestamp>,
}

impl NewToken {
    pub fn generate(self) -> Result<(Token, String), Fault> {
        let expires_at = self.expires_at.map(|time| *time);
        if expires_at.is_some_and(|time| time <= Utc::now()) {
            return Err(Fault::at_field("expiresAt", "must lie in the future"));
        }
        Ok(Token::generate(self.name, self.scopes.into_iter().unique().collect(), expires_at))
    }
}

/// The holder of a valid token.
pub struct Caller {
    pub author: Author,
    scopes: Vec<Permission>,
    expires_at: Option<DateTime<Utc>>,
}

impl Caller {
    pub(super) fn from_environment() -> Self {
        Self { author: Author::named("LLMGOV_ADMIN_TOKEN"), scopes: vec![Permission::Admin], expires_at: None }
    }

    pub fn may(&self, permission: Permission) -> bool {
        self.scopes.iter().any(|&scope| scope == permission || scope == Permission::Admin)
    }
}

#[derive(Default)]
pub(super) struct Tokens {
    revision: i64,
    by_digest: HashMap<Vec<u8>, Arc<Caller>>,
}

impl Service {
    /// Digests are compared, not secrets, so the time taken gives nothing away.
    pub fn authenticate(&self, secret: &str) -> Option<Arc<Caller>> {
        let digest = digest_of(secret);
        let caller = match &self.admin_token {
            Some((admin_digest, admin)) if *admin_digest == digest => admin.clone(),
            _ => self.tokens.load().by_digest.get(&digest[..])?.clone(),
        };
        caller.expires_at.is_none_or(|end| Utc::now() < end).then_some(caller)
    }

    /// The token, with its secret.
    pub async fn create_token(&self, new: NewToken) -> Result<(Token, String)> {
        let (token, secret) = new.generate()?;
        let connection = &mut self.database.connection().await?;
        store::tokens::insert(connection, &token).await?;
        tracing::info!(id = %token.id, scopes = ?token.scopes, "created a token");
        self.reload_tokens(connection).await?;
        Ok((token, secret))
    }

    pub async fn revoke_token(&self, id: &Name) -> Result<()> {
        let connection = &mut self.database.connection().await?;
        if !store::tokens::delete(connection, id).await? {
            return Err(Error::NotFound("token", id.clone()));
        }
        tracing::info!(%id, "revoked a token");
        self.reload_tokens(connection).await
    }

    /// The secret of a new admin token, if nobody could get in otherwise and there has never been one.
    pub async fn first_token(&self) -> Result<Option<String>> {
        let (None, Ok(name)) = (&self.admin_token, "first admin".parse()) else { return Ok(None) };
        let (token, secret) = Token::generate(name, vec![Permission::Admin], None);
        let connection = &mut self.database.connection().await?;
        let is_first = store::tokens::insert_first(connection, &token).await?;
        self.reload_tokens(connection).await?;
        Ok(is_first.then_some(secret))
    }

    async fn reload_tokens(&self, connection: &mut Connection) -> Result<()> {
        let revision = Subject::Tokens.revision(connection).await?;
        self.catch_up_tokens(connection, revision).await
    }

    pub(super) async fn catch_up_tokens(&self, connection: &mut Connection, revision: i64) -> Result<()> {
        let known = self.tokens.load_full();
        if known.revision == revision {
            return Ok(());
        }
        let entry = |token: Token| {
            let author = Author { token_id: Some(token.id), name: token.name.to_string() };
            (token.digest, Arc::new(Caller { author, scopes: token.scopes, expires_at: token.expires_at }))
        };
        let stored = Arc::new(Tokens {
            revision,
            by_digest: store::tokens::all(connection).await?.into_iter().map(entry).collect(),
        });
        self.tokens.rcu(|current| {
            if Arc::ptr_eq(current, &known) || revision > current.revision { &stored } else { current }.clone()
        });
        Ok(())
    }
}
