//! Whether this replica has the keys that its database needs.

use itertools::Itertools;
use serde::Serialize;
use utoipa::ToSchema;

use crate::{
    service::Result,
    store::{
        Database, StoreError,
        privacy::encryption::{Keyring, needed_keys},
    },
};

/// The state of encryption at rest. A key's id is the first eight hex digits of the SHA-256 of its bytes.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Encryption {
    /// False without `LLMGOV_CONTENT_KEYS`. Content is then stored unencrypted.
    enabled: bool,
    /// The ids of this replica's keys. New content is encrypted with the first.
    keys: Vec<String>,
    /// The ids of the keys that stored content may be encrypted with.
    needed_keys: Vec<String>,
}

impl Encryption {
    pub(crate) async fn read(database: &Database, keys: &Keyring) -> Result<Self> {
        let (keys, needed_keys) = (keys.ids(), needed_keys(&mut *database.connection().await?).await?);
        Ok(Self { enabled: !keys.is_empty(), keys, needed_keys })
    }

    /// Fails if the replica lacks a key that stored content needs.
    pub(crate) fn check(&self) -> Result<(), StoreError> {
        let missing = self.needed_keys.iter().filter(|id| !self.keys.contains(id)).join(" and the key ");
        if missing.is_empty() { Ok(()) } else { Err(StoreError::MissingKey(missing)) }
    }
}
