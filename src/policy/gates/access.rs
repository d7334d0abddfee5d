//! May this actor use this configuration?

use itertools::Itertools;

use super::{Actor, Gate, Reason, Scope};
use crate::policy::catalogue::{Configuration, Task};

fn refusal(actor: Actor, configuration: &Configuration, task: Option<&Task>) -> Option<Reason> {
    let is_in_group = configuration.allowed_user_groups.as_ref().is_none_or(|allowed| match actor {
        _ if actor.is_admin() => true,
        Actor::User(user) => user.groups.iter().any(|group| allowed.contains(group)),
        Actor::Member { .. } => !allowed.is_empty(),
        _ => false,
    });
    match actor {
        Actor::Unresolved(_) => Some(Reason::ActorUnresolved),
        _ if !configuration.active => Some(Reason::ConfigurationInactive),
        _ if task.is_some_and(|task| !task.active) => Some(Reason::TaskInactive),
        _ => (!is_in_group).then_some(Reason::NotInGroup),
    }
}

pub fn admits(configuration: &Configuration, actor: Actor) -> bool {
    refusal(actor, configuration, None).is_none()
}

impl Scope<'_> {
    pub(super) fn access_gate(&self) -> Gate {
        let reason = refusal(self.actor, self.configuration, self.task);
        let id = &self.configuration.id;
        let message = match (reason, self.actor.id(), self.task) {
            (None, ..) => return Gate::unless(None, "The configuration is open to this caller.").for_this_actor(),
            (Some(Reason::ActorUnresolved), Some(actor), _) => {
                format!("`{actor}` is not an active user; add or activate that user in the catalogue.")
            }
            (Some(Reason::ConfigurationInactive), ..) => {
                format!("Configuration `{id}` is inactive; activate it or use another.")
            }
            (Some(Reason::TaskInactive), _, Some(task)) => {
                format!("Task `{}` is inactive; activate it or leave it out.", task.id)
            }
            _ => format!(
                "Configuration `{id}` is open only to admins and its allowedUserGroups [{}], and the caller is in none of them.",
                self.configuration.allowed_user_groups.iter().flatten().take(20).join(", ")
            ),
        };
        Gate::unless(reason, message).for_this_actor()
    }
}
