//! Whether this replica has the keys that its database needs.

use itertools::Itertools;
use serde::Serialize;
use utoipa::ToSchema;

use crate::{
    service::{Result, Service},
    store::{StoreError, privacy::encryption::needed_keys},
};

/// A key's id is the first eight hex digits of the SHA-256 of its bytes.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Encryption {
    /// False without `LLMGOV_CONTENT_KEYS`: content is then stored plain.
    enabled: bool,
    /// The ids of this replica's keys. The first one writes.
    keys: Vec<String>,
    /// The ids of the keys that stored content may be under.
    needed_keys: Vec<String>,
}

impl Encryption {
    /// An error if the replica lacks a key.
    pub(crate) fn check(&self) -> Result<(), StoreError> {
        let missing = self.needed_keys.iter().filter(|id| !self.keys.contains(id)).join(" and the key ");
        if missing.is_empty() { Ok(()) } else { Err(StoreError::MissingKey(missing)) }
    }
}

impl Service {
    pub async fn require_keys(&self) -> Result<()> {
        Ok(self.encryption().await?.check()?)
    }

    pub(crate) async fn encryption(&self) -> Result<Encryption> {
        let (keys, needed_keys) = (self.keys.ids(), needed_keys(&mut *self.database.connection().await?).await?);
        Ok(Encryption { enabled: !keys.is_empty(), keys, needed_keys })
    }
}
