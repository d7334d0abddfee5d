//! What a caller may know of themselves.

use itertools::Itertools;
use serde::Serialize;
use utoipa::ToSchema;

use super::authentication::Authenticator;
use crate::{
    base::values::Name,
    policy::{approvals::Approver, budgets::BudgetLimit, callers::Permission},
    service::{Caller, CallerKind, Result, budgets::Budgets},
};

#[derive(Serialize, ToSchema)]
pub struct Me {
    kind: CallerKind,
    /// The person who has signed in, or the only one whom the token may act for.
    actor: Option<Name>,
    /// The app of the token. It is null for a person.
    app: Option<Name>,
    scopes: Vec<Permission>,
    /// The groups of the actor's user record, and those that the sign-in claims.
    groups: Vec<Name>,
    /// The budget limits of the actor and of their groups.
    limits: Vec<BudgetLimit>,
}

impl Authenticator {
    pub async fn me(&self, caller: &Caller, budgets: &Budgets) -> Result<Me> {
        let policy = self.snapshot.policy();
        let groups =
            caller.actor.iter().flat_map(|actor| Approver::of(&policy.catalogue, actor, &caller.claimed_groups).groups);
        Ok(Me {
            kind: caller.kind,
            actor: caller.actor.clone(),
            app: (caller.kind == CallerKind::Token).then(|| caller.app.clone()),
            scopes: caller.scopes.clone(),
            groups: groups.unique().cloned().collect(),
            limits: budgets.limits_for(&policy, caller.actor.as_ref()).await?,
        })
    }
}
