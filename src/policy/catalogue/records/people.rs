//! The records of users and user groups, on whose behalf calls are made.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use validator::Validate;

use super::{
    routes::Budget,
    shared::{active_or_default, default_active, record},
};
use crate::{
    base::{
        input::{list, object, or_default},
        values::Name,
    },
    policy::callers::Permission,
};

record! {
    /// Someone on whose behalf calls are made.
    #[schema(examples(json!({"id": "u-17", "groups": ["editors"], "budget": {"costPerDay": 5}})))]
    User {
        #[serde(default, deserialize_with = "or_default")]
        pub admin: bool,
        #[serde(default, deserialize_with = "list")]
        pub groups: Vec<Name>,
        #[serde(default, deserialize_with = "object")]
        pub budget: Option<Box<Budget>>,
    }
}

record! {
    /// What the members of a user group share. A group needs no record to be used, and every named actor is in
    /// `everyone`.
    #[schema(examples(json!({"id": "support", "budget": {"costPerMonth": 2000}, "memberBudget": {"costPerDay": 5}, "scopes": ["read"]})))]
    Group {
        /// One budget that all members draw on together.
        #[serde(default, deserialize_with = "object")]
        pub budget: Option<Box<Budget>>,
        /// The budget of each member who has none of their own.
        #[serde(default, deserialize_with = "object")]
        pub member_budget: Option<Box<Budget>>,
        /// What its members may do once they have signed in.
        #[serde(default, deserialize_with = "list")]
        pub scopes: Vec<Permission>,
    }
}
