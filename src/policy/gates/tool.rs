//! May this tool be offered and called here?

use serde::Serialize;
use utoipa::ToSchema;

use super::{Gate, Outcome, Reason, Scope};
use crate::policy::{
    catalogue::{Tool, ZoneSetter, allows},
    values::Name,
    vocabulary::{DataClass, TrustZone},
};

/// The tool gate's answer without its wording, which costs more than the answer itself.
#[derive(Debug, Clone, Copy)]
pub(super) struct ToolRuling {
    pub outcome: Outcome,
    pub reason: Option<Reason>,
    pub data_class: Option<DataClass>,
}

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ToolGate<'a> {
    #[serde(flatten)]
    pub gate: Gate,
    /// Null for a tool that is not registered.
    pub data_class: Option<DataClass>,
    pub zone: TrustZone,
    pub ceiling: DataClass,
    pub zone_set_by: &'a [ZoneSetter],
}

impl<'a> Scope<'a> {
    pub fn tool(&self, id: &Name) -> Option<&'a Tool> {
        self.policy.catalogue.tools.get(id).map(AsRef::as_ref)
    }

    pub(super) fn rule_on(&self, tool: Option<&Tool>) -> ToolRuling {
        let Some(tool) = tool else {
            return ToolRuling { outcome: Outcome::Refused, reason: Some(Reason::NotRegistered), data_class: None };
        };
        let (class, is_enabled) = self.policy.catalogue.class_and_state(tool);
        let is_granted =
            || self.effective_skills().flat_map(|skill| &skill.allowed_tools).any(|ids| ids.contains(&tool.id));
        let reason = match () {
            _ if !is_enabled => Some(Reason::ToolDisabled),
            _ if tool.requires_admin && !self.actor.is_admin() => Some(Reason::RequiresAdmin),
            _ if !allows(&self.configuration.allowed_tool_groups, &tool.group) => Some(Reason::ConfigurationGroup),
            _ if self.skills_restrict_tools() && !is_granted() => Some(Reason::SkillAllowList),
            _ => (class > self.ceiling()).then_some(Reason::TrustZone),
        };
        let outcome = match reason {
            None => Outcome::Permitted,
            Some(Reason::TrustZone) if !tool.remote => self.outcome_above_ceiling(),
            Some(_) => Outcome::Refused,
        };
        ToolRuling { outcome, reason, data_class: Some(class) }
    }

    pub(super) fn tool_gate(&self, id: &Name, tool: Option<&Tool>) -> ToolGate<'a> {
        let ToolRuling { outcome, reason, data_class } = self.rule_on(tool);
        let configuration = &self.configuration.id;
        let message = match (tool.zip(data_class), reason) {
            (None, _) => format!("`{id}` is not registered; add it to the catalogue's tools."),
            (Some((tool, _)), Some(Reason::ToolDisabled)) if tool.active => {
                format!("`{id}` is in the inactive group `{}`; activate the group.", tool.group)
            }
            (_, Some(Reason::ToolDisabled)) => format!("`{id}` is inactive; activate it in the catalogue."),
            (_, Some(Reason::RequiresAdmin)) => format!("`{id}` is for admins, and the caller is not one."),
            (Some((tool, _)), Some(Reason::ConfigurationGroup)) => {
                format!(
                    "`{id}` is in group `{}`, which the allowedToolGroups of `{configuration}` do not list.",
                    tool.group
                )
            }
            (_, Some(Reason::SkillAllowList)) => format!(
                "Skills restrict the tools here, and none at trust level {} or above lists `{id}` in its allowedTools.",
                self.policy.settings.min_trust_level
            ),
            (Some((_, class)), Some(_)) => format!("`{id}` handles {}", self.describe_excess(class, outcome)),
            (Some((_, class)), None) => {
                format!("`{id}` handles {class} data, which zone {} may receive.", self.reach.zone)
            }
        };
        ToolGate {
            gate: Gate::new(outcome, reason, message).for_this_actor(),
            data_class,
            zone: self.reach.zone,
            ceiling: self.ceiling(),
            zone_set_by: &self.reach.zone_set_by,
        }
    }
}
