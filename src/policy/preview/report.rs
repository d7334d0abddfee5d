//! Collects all the differences into one preview, and caps the length of each list.

use serde::Serialize;
use utoipa::ToSchema;

use super::{
    access::{AccessChange, AdminChange, FallbackChange},
    budgets::{BudgetChange, PriceChange},
    groups::{MembershipChange, ScopeChange},
    reach::ReachChange,
    routing::RoutingChange,
    rules::{RuleChange, ToolTraitChange},
    sides::{Difference, Sides},
    storage::{PrivacyChange, RetentionChange, SettingChange},
    tools::{ContextChange, TaskChange, ToolChange},
};
use crate::policy::{Policy, budgets::BudgetLimit, retention::LastPurgeWindows, settings::Warning};

/// The maximum number of entries in one list. `totals` and `widens` also count the entries beyond it.
pub const MAX_LISTED: usize = 1_000;

/// What a change would do. Each list has only what differs. A `before` or `after` of null means that the record does
/// not exist.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Preview {
    /// True if anything becomes allowed, needs less approval, can reach a less trusted zone, or is stored at a looser level or for longer.
    pub widens: bool,
    /// The revision that was compared against; send it as `If-Match` to apply just this change.
    pub catalogue_revision: i64,
    /// How many entries each capped list would have in full.
    pub totals: PreviewTotals,
    pub settings: Vec<SettingChange>,
    pub tools: Vec<ToolChange>,
    pub rules: Vec<RuleChange>,
    pub tool_traits: Vec<ToolTraitChange>,
    pub input_context: Vec<ContextChange>,
    pub tasks: Vec<TaskChange>,
    pub access: Vec<AccessChange>,
    pub fallbacks: Vec<FallbackChange>,
    pub admins: Vec<AdminChange>,
    pub scopes: Vec<ScopeChange>,
    pub memberships: Vec<MembershipChange>,
    pub budgets: Vec<BudgetChange>,
    /// The limits that would be exhausted at once, given what is used and reserved now.
    pub over_budget: Vec<BudgetLimit>,
    pub prices: Vec<PriceChange>,
    pub reach: Vec<ReachChange>,
    pub routing: Vec<RoutingChange>,
    pub privacy: Vec<PrivacyChange>,
    pub retention: Vec<RetentionChange>,
    /// What the policy readout would newly warn of, and group names that look mistyped.
    pub warnings: Vec<Warning>,
}

/// The full length of each list of a preview, including the entries beyond the first 1000.
#[derive(Default, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct PreviewTotals {
    tools: usize,
    rules: usize,
    tool_traits: usize,
    input_context: usize,
    tasks: usize,
    access: usize,
    fallbacks: usize,
    admins: usize,
    scopes: usize,
    memberships: usize,
    budgets: usize,
    pub over_budget: usize,
    prices: usize,
    reach: usize,
    routing: usize,
    privacy: usize,
}

impl Preview {
    /// Compares two policies. Recorded traffic, row counts and spending are left empty for the caller to fill in.
    pub fn of(before: &Policy, after: &Policy, last_purges: &LastPurgeWindows) -> Self {
        let sides = Sides { before, after };
        let (mut widens, mut totals) = (false, PreviewTotals::default());
        let is_new = |warning: &&Warning| !before.settings.warnings.contains(warning);
        Self {
            catalogue_revision: before.catalogue.revision,
            settings: capped(sides.settings(last_purges), &mut 0, &mut widens),
            tools: capped(sides.tools(), &mut totals.tools, &mut widens),
            rules: capped(sides.rules(), &mut totals.rules, &mut widens),
            tool_traits: capped(sides.tool_traits(), &mut totals.tool_traits, &mut widens),
            input_context: capped(sides.contexts(), &mut totals.input_context, &mut widens),
            tasks: capped(sides.tasks(), &mut totals.tasks, &mut widens),
            access: capped(sides.access(), &mut totals.access, &mut widens),
            fallbacks: capped(sides.fallbacks(), &mut totals.fallbacks, &mut widens),
            admins: capped(sides.admins(), &mut totals.admins, &mut widens),
            scopes: capped(sides.scopes(), &mut totals.scopes, &mut widens),
            memberships: capped(sides.memberships(), &mut totals.memberships, &mut widens),
            over_budget: Vec::new(),
            budgets: capped(sides.budgets(), &mut totals.budgets, &mut widens),
            prices: capped(sides.prices(), &mut totals.prices, &mut widens),
            reach: capped(sides.reach(), &mut totals.reach, &mut widens),
            routing: capped(sides.routing(), &mut totals.routing, &mut widens),
            privacy: capped(sides.privacy(), &mut totals.privacy, &mut widens),
            retention: capped(sides.retention(last_purges), &mut 0, &mut widens),
            warnings: after
                .settings
                .warnings
                .iter()
                .filter(is_new)
                .cloned()
                .chain(sides.typos())
                .take(MAX_LISTED)
                .collect(),
            totals,
            widens,
        }
    }
}

/// Widening entries are listed first, so that the cap cannot hide why `widens` is true.
fn capped<T: Difference>(differences: impl IntoIterator<Item = T>, total: &mut usize, widens: &mut bool) -> Vec<T> {
    let (mut wider, mut others) = (Vec::new(), Vec::new());
    for difference in differences {
        let list = if difference.widens() { &mut wider } else { &mut others };
        list.extend((list.len() < MAX_LISTED).then_some(difference));
        *total += 1;
    }
    *widens |= !wider.is_empty();
    wider.into_iter().chain(others).take(MAX_LISTED).collect()
}
