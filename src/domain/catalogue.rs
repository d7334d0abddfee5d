//! The history of the catalogue: its revisions, and the changes that each made.

use chrono::{DateTime, Utc};
use serde::Serialize;
use utoipa::ToSchema;

use super::{paging::Keyed, record::StoredJson};
use crate::{
    base::values::Name,
    policy::catalogue::{Action, Kind, Record},
};

/// Who changed the catalogue, and when.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Revision {
    pub revision: i64,
    pub changed_at: DateTime<Utc>,
    /// The id of the token that made the change. Null if no stored token made it.
    pub token_id: Option<Name>,
    /// The name of the token that made the change. Null if a signed-in person made it.
    pub token_name: Option<String>,
    /// The signed-in person who made the change.
    pub actor: Option<Name>,
    pub change_count: i64,
}

/// One record before and after a revision.
#[derive(Serialize, ToSchema)]
pub struct RecordChange {
    pub revision: i64,
    pub kind: Kind,
    pub id: Name,
    pub action: Action,
    #[schema(value_type = Option<Record>)]
    pub before: Option<StoredJson>,
    #[schema(value_type = Option<Record>)]
    pub after: Option<StoredJson>,
}

/// The revision, kind and id that identify a change.
pub type ChangeKey = (i64, Kind, Name);

impl Keyed for RecordChange {
    type Key = ChangeKey;

    fn key(&self) -> Self::Key {
        (self.revision, self.kind, self.id.clone())
    }
}

#[derive(Serialize, ToSchema)]
pub struct RevisionEntry {
    #[serde(flatten)]
    pub revision: Revision,
    /// The revision's first 50 changes, or as many of them as fit into 8 MiB. Changes to a person who has been erased
    /// are left out.
    pub changes: Vec<RecordChange>,
}

impl Keyed for RevisionEntry {
    type Key = i64;

    fn key(&self) -> i64 {
        self.revision.revision
    }
}
