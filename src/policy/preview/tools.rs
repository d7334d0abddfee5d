//! Finds the changes in what the tool gate and the input-context gate answer.

use std::{rc::Rc, sync::Arc};

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use serde::Serialize;
use strum::VariantArray;
use utoipa::ToSchema;

use super::sides::{Difference, Sides, paired};
use crate::{
    base::{
        values::{ContextSource, Name},
        vocabulary::DataClass,
    },
    policy::{
        Policy,
        catalogue::{Configuration, Kind, Task, Tool},
        gates::{Actor, CallLevelResult, Facts, Outcome, Scope, ToolVerdict, Verdict},
    },
};

static ANY_OTHER_TOOL: Name = Name::constant("*");

/// A change of the verdict on one tool through one configuration.
#[derive(Serialize, ToSchema)]
pub struct ToolChange {
    pub configuration: Name,
    /// This is `*` for all tools that are not in the catalogue.
    pub tool: Name,
    pub before: Option<RoleVerdicts>,
    pub after: Option<RoleVerdicts>,
    /// The governance events recorded for this pair in the period.
    pub events: i64,
    /// Whether the tool is judged by another record than before, and so by other rules.
    #[serde(skip)]
    changes_record: bool,
}

/// The verdicts on a tool for an admin and for an ordinary user. Budgets are left out.
#[derive(Clone, Copy, PartialEq, Serialize, ToSchema)]
pub struct RoleVerdicts {
    admin: ToolVerdict,
    /// The verdict for a user who is no admin, and is in a group that the configuration admits.
    user: ToolVerdict,
}

fn loosens(before: Option<RoleVerdicts>, after: Option<RoleVerdicts>) -> bool {
    let verdicts =
        |side: Option<RoleVerdicts>| side.map_or([Verdict::Blocked; 2], |it| [it.admin.verdict, it.user.verdict]);
    verdicts(before).into_iter().zip(verdicts(after)).any(|(before, after)| after > before)
}

fn changes_record(before: Option<&Tool>, after: Option<&Tool>) -> bool {
    before.zip(after).is_some_and(|(before, after)| before.id != after.id)
}

impl Difference for ToolChange {
    fn widens(&self) -> bool {
        loosens(self.before.filter(|_| !self.changes_record), self.after)
    }
}

/// A change in the answer of a configuration's input-context gate.
#[derive(Serialize, ToSchema)]
pub struct ContextChange {
    configuration: Name,
    before: Option<ContextState>,
    after: Option<ContextState>,
}

/// The answer of the input-context gate, either before or after the change.
#[derive(PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ContextState {
    outcome: Outcome,
    data_class: Option<DataClass>,
    source: Option<ContextSource>,
}

impl Difference for ContextChange {
    fn widens(&self) -> bool {
        self.before.as_ref().zip(self.after.as_ref()).is_some_and(|(before, after)| match after.outcome {
            Outcome::Refused => false,
            // Data of a higher class than before now goes out although it is above the ceiling.
            Outcome::Observed => before.outcome != Outcome::Observed || after.data_class > before.data_class,
            _ => before.outcome == Outcome::Refused,
        })
    }
}

/// A task under which something becomes allowed that the lists for calls without a task do not show.
#[derive(Serialize, ToSchema)]
pub struct TaskChange {
    task: Name,
    /// The first configuration in which something becomes allowed.
    configuration: Name,
    /// The first tool that becomes allowed, or `*` for those that are not in the catalogue. Null if it is the send
    /// itself that becomes allowed.
    tool: Option<Name>,
}

impl Difference for TaskChange {
    fn widens(&self) -> bool {
        true
    }
}

/// Gives verdicts on tools for one configuration of one policy, as an admin and as an ordinary user.
struct RoleScopes<'a>([(Scope<'a>, CallLevelResult); 2]);

impl<'a> RoleScopes<'a> {
    fn new(policy: &'a Policy, configuration: &'a Configuration, task: Option<&'a Task>) -> Self {
        Self([true, false].map(|admin| {
            let scope = Scope::new(policy, configuration, task, Actor::Member { admin });
            let call_level = scope.call_level_result(&Facts::default(), None);
            (scope, call_level)
        }))
    }

    fn scope(&self) -> &Scope<'a> {
        &self.0[0].0
    }

    fn stand_in(&self) -> Option<&'a Tool> {
        self.scope().tool(self.scope().configuration.unregistered_as.as_ref()?)
    }

    fn on(&self, tool: Option<&'a Tool>) -> RoleVerdicts {
        let [admin, user] = self.0.each_ref().map(|(scope, call_level)| scope.tool_verdict(*call_level, tool));
        RoleVerdicts { admin, user }
    }

    /// Returns whether a call of this tool may be allowed here where it was not in `before`.
    fn loosens(&self, before: &Self, id: &Name) -> bool {
        let (was, is) = (before.scope().tool(id), self.scope().tool(id));
        loosens((!changes_record(was, is)).then(|| before.on(was)), Some(self.on(is)))
    }

    fn may_send(&self) -> bool {
        let scope = self.scope();
        scope.configuration.active && scope.task.is_none_or(|task| task.active) && !scope.context_gate().gate.refuses()
    }
}

impl<'a> Sides<'a> {
    pub(super) fn tools(self, affected: &HashSet<&Name>) -> impl Iterator<Item = ToolChange> + 'a {
        let registered = paired(&self.before.catalogue.tools, &self.after.catalogue.tools);
        let registered = registered.filter(|(id, ..)| affected.contains(id));
        let tools: Rc<[_]> = registered.chain([(&ANY_OTHER_TOOL, None, None)]).collect();
        self.configurations().flat_map(move |(configuration, before, after)| {
            let old = before.map(|it| RoleScopes::new(self.before, it, None));
            let new = after.map(|it| RoleScopes::new(self.after, it, None));
            let [old_stand_in, new_stand_in] = [&old, &new].map(|scopes| scopes.as_ref()?.stand_in());
            let changes = tools.iter().filter_map(|&(tool, before, after)| {
                let (was, is) = (before.or(old_stand_in), after.or(new_stand_in));
                was.or(is)?;
                let changes_record = changes_record(was, is);
                let (before, after) = (old.as_ref().map(|it| it.on(was)), new.as_ref().map(|it| it.on(is)));
                (before != after || changes_record).then(|| ToolChange {
                    configuration: configuration.clone(),
                    tool: tool.clone(),
                    before,
                    after,
                    events: 0,
                    changes_record,
                })
            });
            changes.collect_vec()
        })
    }

    /// Returns the tools whose verdicts may differ. Most changes touch a few rules or tools, and judging each tool in
    /// each configuration would take far longer than they need.
    pub(super) fn affected_tools(self) -> HashSet<&'a Name> {
        let (before, after) = (&self.before.catalogue, &self.after.catalogue);
        let cannot_affect_all = |&kind: &Kind| {
            matches!(kind, Kind::Tools | Kind::ToolGroups | Kind::Rules | Kind::Users | Kind::Groups)
                || before.records(kind, None).eq(after.records(kind, None))
        };
        let affects_all =
            !Arc::ptr_eq(&self.before.settings, &self.after.settings) || !Kind::VARIANTS.iter().all(cannot_affect_all);
        let changed = paired(&before.rules, &after.rules).filter(|(_, old, new)| old != new);
        let rules = changed.flat_map(|(_, old, new)| old.into_iter().chain(new)).collect_vec();
        let is_affected = |tool: &Tool| {
            affects_all
                || before.tool_groups.get(&tool.group) != after.tool_groups.get(&tool.group)
                || rules.iter().any(|rule| rule.covers_tool(tool))
        };
        let tools = paired(&before.tools, &after.tools);
        tools.filter(|&(_, old, new)| old != new || new.is_some_and(is_affected)).map(|(id, ..)| id).collect()
    }

    pub(super) fn contexts(self) -> impl Iterator<Item = ContextChange> + 'a {
        let state = |policy, configuration| {
            let context = Scope::new(policy, configuration, None, Actor::Anonymous).context_gate();
            ContextState { outcome: context.gate.outcome, data_class: context.data_class, source: context.source }
        };
        self.configurations().filter_map(move |(id, before, after)| {
            let (before, after) = (before.map(|it| state(self.before, it)), after.map(|it| state(self.after, it)));
            (before != after).then(|| ContextChange { configuration: id.clone(), before, after })
        })
    }

    /// A task's skills can grant tools that a configuration's own skills withhold, so tasks are compared separately.
    pub(super) fn tasks(self, affected: &'a HashSet<&Name>) -> impl Iterator<Item = TaskChange> + 'a {
        let removed = self.before.catalogue.tools.keys().filter(|&id| !self.after.catalogue.tools.contains_key(id));
        let unregistered = [&ANY_OTHER_TOOL].into_iter().chain(removed).collect_vec();
        let mut by_skills = HashMap::default();
        paired(&self.before.catalogue.tasks, &self.after.catalogue.tasks).filter_map(move |(id, before, after)| {
            let after = after.filter(|task| task.active)?;
            // Leaving a task out was always possible, so a new task is compared with having none.
            let alike = (before.map(|task| (task.active, &task.skills)), &after.skills);
            let found =
                by_skills.entry(alike).or_insert_with(|| self.first_widening(before, after, affected, &unregistered));
            found.map(|(configuration, tool)| TaskChange {
                task: id.clone(),
                configuration: configuration.clone(),
                tool: tool.cloned(),
            })
        })
    }

    /// Returns whether some send can no longer offer one of these tools, under any task or for any role. `demotes` says
    /// that someone is no longer an admin.
    pub(super) fn removes_one_of(
        self,
        tools: &[&Name],
        before: &'a Configuration,
        after: &'a Configuration,
        demotes: bool,
    ) -> bool {
        let tasks =
            paired(&self.before.catalogue.tasks, &self.after.catalogue.tasks).filter_map(|(_, old, new)| old.zip(new));
        let tasks = tasks.unique_by(|(old, new)| (&old.skills, &new.skills)).map(|(old, new)| (Some(old), Some(new)));
        [(None, None)].into_iter().chain(tasks).any(|(old_task, new_task)| {
            let (old, new) =
                (RoleScopes::new(self.before, before, old_task), RoleScopes::new(self.after, after, new_task));
            let offers = |scopes: &RoleScopes, id| {
                let RoleVerdicts { admin, user } = scopes.on(scopes.scope().tool(id));
                [admin, user].map(|role| role.outcome != Outcome::Refused)
            };
            tools.iter().any(|&id| {
                let ([admin_did, user_did], [admin_does, user_does]) = (offers(&old, id), offers(&new, id));
                (admin_did && !admin_does) || ((user_did || (admin_did && demotes)) && !user_does)
            })
        })
    }

    fn first_widening(
        self,
        old_task: Option<&'a Task>,
        new_task: &'a Task,
        affected: &HashSet<&Name>,
        unregistered: &[&'a Name],
    ) -> Option<(&'a Name, Option<&'a Name>)> {
        if old_task.is_none_or(|task| task.active && task.skills.is_empty()) && new_task.skills.is_empty() {
            return None;
        }
        self.configurations().find_map(|(id, before, after)| {
            let (before, after) = (before?, after?);
            let (old, new) =
                (RoleScopes::new(self.before, before, old_task), RoleScopes::new(self.after, after, Some(new_task)));
            let (plain_old, plain_new) =
                (RoleScopes::new(self.before, before, None), RoleScopes::new(self.after, after, None));
            if new.may_send() && !old.may_send() && (plain_old.may_send() || !plain_new.may_send()) {
                return Some((id, None));
            }
            let loosened = |tool: &&Name| new.loosens(&old, tool) && !plain_new.loosens(&plain_old, tool);
            let is_affected = |tool: &&Name| affected.contains(tool);
            let tool = if new.scope().skills_restrict_tools() {
                let granted = new.scope().effective_skills().flat_map(|skill| skill.allowed_tools.iter().flatten());
                granted.filter(is_affected).find(loosened)
            } else if old.scope().skills_restrict_tools() {
                self.after.catalogue.tools.keys().filter(is_affected).find(loosened)
            } else {
                None
            };
            // A skill that grants the stand-in also grants every tool that is not registered.
            let tool = tool.or_else(|| new.stand_in().and_then(|_| unregistered.iter().copied().find(loosened)));
            tool.map(|tool| (id, Some(tool)))
        })
    }
}
