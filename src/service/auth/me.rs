//! What a caller may know of themselves.

use itertools::Itertools;
use serde::Serialize;
use utoipa::ToSchema;

use crate::{
    base::values::Name,
    policy::{approvals::Approver, budgets::BudgetLimit, callers::Permission},
    service::{Caller, CallerKind, Result, Service},
};

#[derive(Serialize, ToSchema)]
pub struct Me {
    kind: CallerKind,
    /// The person who has signed in, or the only one whom the token may act for.
    actor: Option<Name>,
    /// Null for a person.
    app: Option<Name>,
    scopes: Vec<Permission>,
    /// Those of the actor's user record, and those that the sign-in claims.
    groups: Vec<Name>,
    /// Those of the actor and their groups.
    limits: Vec<BudgetLimit>,
}

impl Service {
    pub async fn me(&self, caller: &Caller) -> Result<Me> {
        let policy = self.policy();
        let groups =
            caller.actor.iter().flat_map(|actor| Approver::of(&policy.catalogue, actor, &caller.claimed_groups).groups);
        Ok(Me {
            kind: caller.kind,
            actor: caller.actor.clone(),
            app: (caller.kind == CallerKind::Token).then(|| caller.app.clone()),
            scopes: caller.scopes.clone(),
            groups: groups.unique().cloned().collect(),
            limits: self.limits_for(&policy, caller.actor.as_ref()).await?,
        })
    }
}
