//! API tokens.

use chrono::{DateTime, Utc};
use serde::Serialize;
use utoipa::ToSchema;

use super::paging::{Keyed, TimeAndId};
use crate::domain::audit::Author;
use crate::{
    base::values::{Name, Timestamp},
    policy::callers::Permission,
};

#[derive(Debug, Clone, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Token {
    pub id: Name,
    pub name: Name,
    pub scopes: Vec<Permission>,
    /// The application whose runs, conversations and approvals the token can access.
    pub app: Name,
    /// The only configurations that the token may use. Null means that it may use any.
    pub configurations: Option<Vec<Name>>,
    /// The only person whom the token may act for. Null means that it may act for anyone.
    pub actor: Option<Name>,
    pub created_at: DateTime<Utc>,
    pub created_by: Author,
    pub expires_at: Option<DateTime<Utc>>,
    pub revoked_at: Option<DateTime<Utc>>,
    #[serde(skip)]
    pub digest: Vec<u8>,
}

impl Keyed for Token {
    type Key = TimeAndId;

    fn key(&self) -> TimeAndId {
        (Timestamp(self.created_at), self.id.clone())
    }
}
