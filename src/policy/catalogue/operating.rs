//! Limits what the scope `operate` may change. It can stop something in an incident, but can never allow more.

use serde::Deserialize;

use super::{Record, RuleEffect};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Switches {
    /// This is not an `Option`, so that null is refused. A null would reset the field to true.
    #[serde(default)]
    active: bool,
    #[serde(rename = "down")]
    _down: Option<bool>,
}

impl Record {
    /// Returns why this merge patch needs the scope `admin`, or `None` if `operate` is enough.
    pub fn beyond_operating(&self, patch: &str) -> Option<&'static str> {
        let only_restricts = match self {
            Self::Rules(rule) => rule.effect != RuleEffect::WaiveApproval,
            Self::Groups(group) => group.budget.is_some() || group.member_budget.is_some(),
            _ => false,
        };
        match serde_json::from_str(patch) {
            Ok(Switches { active: false, .. }) => only_restricts
                .then_some("Switching off a restriction or a budget allows more, so it needs the scope `admin`."),
            _ => Some("The scope `operate` may only set `active` to false, or a provider's `down`."),
        }
    }
}
