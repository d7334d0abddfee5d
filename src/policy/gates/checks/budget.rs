//! The budget gate checks that the actor, their groups and the configuration have budget left.

use serde::Serialize;
use utoipa::ToSchema;

use crate::policy::{
    budgets::{BudgetLimit, Measure},
    gates::{
        check::{Check, GateInput, Planned},
        finding::{EventKind, Ruling},
        outcome::{Gate, Reason},
    },
    spending::{Calendar, Usage},
};

/// The answer of the gate that checks the budgets of the actor, their groups and the configuration.
#[derive(Debug, Serialize, ToSchema)]
pub struct BudgetGate {
    #[serde(flatten)]
    pub gate: Gate,
    /// Every limit that applies to the call.
    pub limits: Vec<BudgetLimit>,
}

impl Check<'_> for BudgetGate {
    const EVENT: EventKind = EventKind::CallBlocked;

    fn gate(&self) -> &Gate {
        &self.gate
    }

    fn rulings(&self) -> impl Iterator<Item = Ruling<'_>> {
        std::iter::once(Ruling { limit: self.limits.iter().find(|limit| limit.exceeded), ..Ruling::of(&self.gate) })
    }

    fn evaluate(&GateInput { scope, facts, planned, .. }: &GateInput<'_, '_>) -> Self {
        let mut limits = Vec::new();
        if let Some(now) = planned.at.filter(|_| !scope.budgets().is_empty()) {
            let calendar = Calendar::at(now, scope.policy.settings.budget_time_zone);
            let all_of = |&budget @ (spender, id, _)| BudgetLimit::all_of(budget, facts.balance(spender, id), calendar);
            limits.extend(
                scope.budgets().iter().flat_map(all_of).map(|it| BudgetLimit { exceeded: refuses(&it, planned), ..it }),
            );
        }
        let fullest = || limits.iter().max_by(|a, b| a.fullness().total_cmp(&b.fullness()));
        let gate = match (limits.iter().find(|limit| limit.exceeded), planned.send.and_then(|send| send.unpriced)) {
            (Some(limit), _) => Gate::refused(Reason::BudgetExceeded, describe_exceeded(limit, planned)),
            (None, Some(model)) => Gate::refused(
                Reason::ModelUnpriced,
                format!(
                    "Model `{model}` has no price, so a cost limit could not count the call; give it one, or 0 if it is free."
                ),
            ),
            (None, None) => match fullest() {
                None => Gate::permitted("No budget applies."),
                // Even the fullest limit is below the warning threshold.
                Some(limit) if limit.thresholds(Usage::default()).next().is_none() => {
                    Gate::permitted("The call is within all budgets.")
                }
                Some(it @ BudgetLimit { scope, id, measure, period, limit, .. }) => Gate::permitted(format!(
                    "The {scope} `{id}` has {} left of its {measure} limit of {limit} per {period}.",
                    it.left()
                )),
            },
        };
        Self { gate: gate.for_this_actor(), limits }
    }
}

fn refuses(limit: &BudgetLimit, planned: Planned) -> bool {
    let cost = planned.cost.filter(|_| limit.measure == Measure::Cost).unwrap_or_default();
    match planned.send {
        // The model call that asked for the tool is already paid for, so a tool call is refused only above the limit.
        None => limit.used + cost > limit.limit,
        Some(send) if send.is_free && limit.measure == Measure::Cost => false,
        Some(_) => limit.exceeded || cost > limit.left(),
    }
}

fn describe_exceeded(it: &BudgetLimit, planned: Planned) -> String {
    let BudgetLimit { scope, id, measure, period, limit, used, reserved, resets_at, .. } = it;
    let cost = planned.cost.filter(|_| *measure == Measure::Cost);
    let reservation = if reserved.0.is_zero() { String::new() } else { format!(" and reserved {reserved}") };
    let plan = cost.map(|cost| format!(", and this call plans {cost}")).unwrap_or_default();
    let would_fit_later = !limit.0.is_zero() && cost.is_none_or(|cost| cost <= *limit);
    let is_only_reserved = used < limit && *used + cost.unwrap_or_default() <= *limit;
    let wait = match (would_fit_later, is_only_reserved) {
        (false, _) => String::new(),
        (true, true) => " or wait until the calls under way are reported".to_owned(),
        (true, false) => format!(" or wait until {resets_at}"),
    };
    format!(
        "The {scope} `{id}` has used {used}{reservation} of its {measure} limit of {limit} per {period}, which leaves {}{plan}; raise the limit{wait}.",
        it.left()
    )
}
