//! Collects all the differences into one preview, and caps the length of each list.

use std::collections::{BTreeMap, btree_map::Entry};

use serde::Serialize;
use utoipa::ToSchema;

use super::{
    access::{AccessChange, AdminChange, FallbackChange},
    budgets::{BudgetChange, PriceChange},
    groups::{MembershipChange, ScopeChange},
    reach::ReachChange,
    recording::RecordingChange,
    routing::RoutingChange,
    rules::{RuleChange, ToolTraitChange},
    sides::{Difference, Sides},
    storage::{PrivacyChange, RetentionChange, SettingChange},
    tools::{ContextChange, TaskChange, ToolChange},
};
use crate::policy::{Policy, backtest::Traffic, budgets::BudgetLimit, retention::LastPurgeWindows, settings::Warning};

/// The maximum number of entries in one list. `totals` and `widens` also count the entries beyond it.
pub const MAX_LISTED: usize = 1_000;

/// What a change would do. Each list has only what differs. A `before` or `after` of null means that the record does
/// not exist.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Preview {
    /// True if anything becomes allowed, needs less approval, can reach a less trusted zone, or is stored at a looser
    /// level or for longer.
    pub widens: bool,
    /// The revision that was compared against; send it as `If-Match` to apply just this change.
    pub catalogue_revision: i64,
    /// How many entries each capped list would have in full.
    pub totals: PreviewTotals,
    /// For each list that has entries which widen, how many it has. They come first in the list.
    pub widening: BTreeMap<&'static str, usize>,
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
    pub recorded_arguments: Vec<RecordingChange>,
    pub retention: Vec<RetentionChange>,
    pub traffic: Traffic,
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
    recorded_arguments: usize,
}

impl Preview {
    /// Compares two policies. Recorded traffic, row counts and spending are left empty for the caller to fill in.
    pub fn of(before: &Policy, after: &Policy, last_purges: &LastPurgeWindows) -> Self {
        let sides = Sides { before, after };
        let affected_tools = sides.affected_tools();
        let (mut widening, mut totals) = (BTreeMap::new(), PreviewTotals::default());
        let is_new = |warning: &&Warning| !before.settings.warnings.contains(warning);
        Self {
            catalogue_revision: before.catalogue.revision,
            settings: capped(sides.settings(last_purges), &mut 0, widening.entry("settings")),
            tools: capped(sides.tools(&affected_tools), &mut totals.tools, widening.entry("tools")),
            rules: capped(sides.rules(), &mut totals.rules, widening.entry("rules")),
            tool_traits: capped(sides.tool_traits(), &mut totals.tool_traits, widening.entry("toolTraits")),
            input_context: capped(sides.contexts(), &mut totals.input_context, widening.entry("inputContext")),
            tasks: capped(sides.tasks(&affected_tools), &mut totals.tasks, widening.entry("tasks")),
            access: capped(sides.access(), &mut totals.access, widening.entry("access")),
            fallbacks: capped(sides.fallbacks(), &mut totals.fallbacks, widening.entry("fallbacks")),
            admins: capped(sides.admins(), &mut totals.admins, widening.entry("admins")),
            scopes: capped(sides.scopes(), &mut totals.scopes, widening.entry("scopes")),
            memberships: capped(sides.memberships(), &mut totals.memberships, widening.entry("memberships")),
            over_budget: Vec::new(),
            budgets: capped(sides.budgets(), &mut totals.budgets, widening.entry("budgets")),
            prices: capped(sides.prices(), &mut totals.prices, widening.entry("prices")),
            reach: capped(sides.reach(), &mut totals.reach, widening.entry("reach")),
            routing: capped(sides.routing(&affected_tools), &mut totals.routing, widening.entry("routing")),
            privacy: capped(sides.privacy(), &mut totals.privacy, widening.entry("privacy")),
            recorded_arguments: capped(
                sides.recordings(),
                &mut totals.recorded_arguments,
                widening.entry("recordedArguments"),
            ),
            traffic: Traffic::default(),
            retention: capped(sides.retention(last_purges), &mut 0, widening.entry("retention")),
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
            widens: !widening.is_empty(),
            widening,
        }
    }
}

/// Widening entries are listed first, so that the cap cannot hide why `widens` is true.
fn capped<T: Difference>(
    differences: impl IntoIterator<Item = T>,
    total: &mut usize,
    widening: Entry<&str, usize>,
) -> Vec<T> {
    let (mut wider, mut others, mut wider_count) = (Vec::new(), Vec::new(), 0);
    for difference in differences {
        let widens = difference.widens();
        let list = if widens { &mut wider } else { &mut others };
        wider_count += usize::from(widens);
        list.extend((list.len() < MAX_LISTED).then_some(difference));
        *total += 1;
    }
    if wider_count > 0 {
        widening.or_insert(wider_count);
    }
    wider.into_iter().chain(others).take(MAX_LISTED).collect()
}
