//! What all kinds of record share: their common fields, and allow-lists.

use indexmap::IndexSet;
use serde::{Deserialize, Deserializer};

use crate::base::{input::Bounded, values::Name};

/// Declares a record: the fields that all kinds have, then its own.
macro_rules! record {
    ($(#[$meta:meta])* $name:ident { $($fields:tt)* }) => {
        #[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema, Validate)]
        #[serde(rename_all = "camelCase", deny_unknown_fields)]
        $(#[$meta])*
        pub struct $name {
            pub id: Name,
            /// A name for display. It has no effect on decisions.
            pub name: Option<Name>,
            /// Whether the record is in use. The default is true.
            #[serde(default = "default_active", deserialize_with = "active_or_default")]
            pub active: bool,
            $($fields)*
        }
    };
}
pub(super) use record;

/// Returns whether an allow-list contains `name`. A missing list allows everything.
pub fn allows(allow_list: &Option<IndexSet<Name>>, name: &Name) -> bool {
    allow_list.as_ref().is_none_or(|allowed| allowed.contains(name))
}

pub(super) fn allow_list<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<IndexSet<Name>>, D::Error> {
    Ok(Option::<Bounded<Name>>::deserialize(deserializer)?.map(|names| names.0.into_iter().collect()))
}

pub(super) fn default_active() -> bool {
    true
}

pub(super) fn active_or_default<'de, D: Deserializer<'de>>(deserializer: D) -> Result<bool, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_else(default_active))
}
