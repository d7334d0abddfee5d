//! Differences in who may use a configuration, who is an admin, and what may be spent.

use itertools::Itertools;
use serde::Serialize;
use utoipa::ToSchema;

use super::{Difference, Sides, paired};
use crate::policy::{
    catalogue::{Budget, Configuration, User},
    gates::{Actor, admits, limits_of},
    spending::Spender,
    values::Name,
};

const MOST_NAMED: usize = 100;

#[derive(Serialize, ToSchema)]
pub struct AccessChange {
    configuration: Name,
    before: Admitted,
    after: Admitted,
    /// The first 100 users who gain the configuration.
    gained: Vec<Name>,
    #[serde(rename = "gainedTotal")]
    gained_total: usize,
    /// The first 100 users who lose it.
    lost: Vec<Name>,
    #[serde(rename = "lostTotal")]
    lost_total: usize,
}

#[derive(PartialEq, Serialize, ToSchema)]
pub struct Admitted {
    /// Whether a call that names no actor is admitted.
    anonymous: bool,
}

impl Difference for AccessChange {
    fn widens(&self) -> bool {
        self.gained_total > 0 || (self.after.anonymous && !self.before.anonymous)
    }
}

#[derive(Serialize, ToSchema)]
pub struct AdminChange {
    user: Name,
    before: bool,
    after: bool,
}

impl Difference for AdminChange {
    fn widens(&self) -> bool {
        self.after
    }
}

/// Here null means that there is no budget.
#[derive(Serialize, ToSchema)]
pub struct BudgetChange {
    scope: Spender,
    id: Name,
    before: Option<Budget>,
    after: Option<Budget>,
}

impl Difference for BudgetChange {
    fn widens(&self) -> bool {
        let limits = |side: &Option<Budget>| limits_of(&side.clone().unwrap_or_default()).map(|(.., limit)| limit);
        let mut pairs = limits(&self.before).into_iter().zip(limits(&self.after));
        pairs.any(|(before, after)| before.is_some_and(|before| after.is_none_or(|after| after > before)))
    }
}

impl<'a> Sides<'a> {
    fn users(self) -> impl Iterator<Item = super::Pair<'a, User>> {
        paired(&self.before.catalogue.users, &self.after.catalogue.users)
    }

    pub(super) fn access(self) -> impl Iterator<Item = AccessChange> + 'a {
        let everyone = self.users().collect_vec();
        let changed = everyone.iter().copied().filter(|(_, before, after)| before != after).collect_vec();
        let door = |side: Option<&'a Configuration>| side.map(|it| (it.active, &it.allowed_user_groups));
        let lets_in = |side: Option<&Configuration>, user: Option<&User>| {
            side.zip(user).is_some_and(|(configuration, user)| user.active && admits(configuration, Actor::User(user)))
        };
        let admitted =
            |side: Option<&Configuration>| Admitted { anonymous: side.is_some_and(|it| admits(it, Actor::Anonymous)) };

        self.configurations().filter_map(move |(id, old, new)| {
            let (mut gained, mut lost) = (Vec::new(), Vec::new());
            for &(user, before, after) in if door(old) == door(new) { &changed } else { &everyone } {
                match (lets_in(old, before), lets_in(new, after)) {
                    (false, true) => gained.push(user),
                    (true, false) => lost.push(user),
                    _ => {}
                }
            }
            let (before, after) = (admitted(old), admitted(new));
            let first = |users: &[&Name]| users.iter().take(MOST_NAMED).copied().cloned().collect();
            (before != after || gained.len() + lost.len() > 0).then(|| AccessChange {
                configuration: id.clone(),
                before,
                after,
                gained: first(&gained),
                gained_total: gained.len(),
                lost: first(&lost),
                lost_total: lost.len(),
            })
        })
    }

    pub(super) fn admins(self) -> impl Iterator<Item = AdminChange> + 'a {
        let is_admin = |side: Option<&User>| side.is_some_and(|user| user.active && user.admin);
        self.users().filter_map(move |(id, before, after)| {
            let (before, after) = (is_admin(before), is_admin(after));
            (before != after).then(|| AdminChange { user: id.clone(), before, after })
        })
    }

    pub(super) fn budgets(self) -> impl Iterator<Item = BudgetChange> + 'a {
        let configurations = self
            .configurations()
            .filter_map(|(id, old, new)| Some((Spender::Configuration, id, &old?.budget, &new?.budget)));
        let users = self.users().filter_map(|(id, old, new)| Some((Spender::Actor, id, &old?.budget, &new?.budget)));
        configurations.chain(users).filter(|(.., before, after)| before != after).map(|(scope, id, before, after)| {
            BudgetChange { scope, id: id.clone(), before: before.as_deref().cloned(), after: after.as_deref().cloned() }
        })
    }
}
