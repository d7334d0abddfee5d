//! Legal holds, which protect data from purges and erasure.

use chrono::{DateTime, Utc};
use serde::Serialize;
use utoipa::ToSchema;

use crate::base::values::{Label, Name};

/// A legal hold. Exactly one of `actor`, `run` and `conversation` is set.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct LegalHold {
    pub id: Name,
    pub actor: Option<Name>,
    pub run: Option<Name>,
    pub conversation: Option<Name>,
    pub reason: Label,
    pub placed_at: DateTime<Utc>,
}

impl LegalHold {
    pub fn subjects(&self) -> [&Option<Name>; 3] {
        [&self.actor, &self.run, &self.conversation]
    }
}
