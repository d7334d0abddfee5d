//! The question before a model call. If a budget applies to a live one, it reserves before it answers.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use serde::Serialize;
use utoipa::ToSchema;

use super::{
    effects::{Effects, EventContext, Mode},
    facts::{FactKeys, LoadedFacts},
    state::Decisions,
};
use crate::{
    base::{values::Name, vocabulary::Operation},
    domain::record::{OccurredAt, RecordId},
    policy::{
        catalogue::Model,
        complexity::Complexity,
        gates::{Facts, Scope, SendDecision, SendQuestion, Verdict},
        routing::RoutingSummary,
        spending::Usage,
    },
    service::{
        Caller, Result,
        budgets::{Balances, accounts},
        notifications::budget_notifications,
    },
    store::budgets::Reservation,
};

#[derive(Serialize, ToSchema)]
pub struct SendAnswer<'a> {
    #[serde(flatten)]
    pub decision: SendDecision<'a>,
    /// The record to complete and report after the call. It is null if the send is blocked.
    pub call: Option<CallDraft<'a>>,
}

/// A telemetry record so far. Add `success`, `latencyMs`, the token counts and any fallback that
/// served, and post it to `/v1/telemetry/calls`. That settles what the send has reserved.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct CallDraft<'a> {
    id: RecordId,
    occurred_at: OccurredAt,
    correlation_id: Option<&'a Name>,
    operation: Operation,
    configuration: &'a Name,
    provider: &'a Name,
    model: &'a Name,
    actor: Option<&'a Name>,
    routing: Option<RoutingSummary>,
    complexity: Option<Complexity>,
}

impl Decisions {
    /// The decision borrows from the policy and the question, so `answer` takes from it what the caller needs.
    /// `answer` also says whether the call goes ahead. If it does not, nothing is reserved.
    pub async fn decide_send<T: Send + 'static>(
        &self,
        caller: &Arc<Caller>,
        mut question: SendQuestion,
        mode: Mode,
        answer: impl FnOnce(&SendAnswer, &SendQuestion) -> (T, bool) + Send + 'static,
    ) -> Result<T> {
        caller.bind_question(&question.configuration, &mut question.actor, mode == Mode::Simulation)?;
        let (policy, mut facts, mut fact_keys) = (self.snapshot.policy(), Facts::default(), FactKeys::default());
        let accounts = accounts(&policy.catalogue.budgets_for(Some(&question.configuration), question.actor.as_ref()));
        match mode {
            Mode::Simulation => facts.balances = self.budgets.recent_balances(&policy, accounts).await?,
            Mode::Live | Mode::Gateway => fact_keys.accounts = accounts,
        }
        facts.trail = self.facts_of_run(caller, question.run.as_ref()).await?.trail;
        let (caller, raises_alerts) = (caller.clone(), self.notifier.is_enabled());
        let decide = move |loaded: &LoadedFacts| {
            let scope = mode.scope(&policy, &question.configuration, &question.task, &question.actor)?;
            let locked = loaded_balances(loaded, &scope);
            facts.balances.extend(locked);
            let decided = with_draft(&scope, &question, scope.decide_send(&question, &facts, loaded.now), loaded);
            let (answer, goes_ahead) = answer(&decided, &question);
            let mut effects = Effects::default();
            if mode != Mode::Simulation {
                let context = EventContext {
                    now: loaded.now,
                    scope: &scope,
                    app: &caller.app,
                    run: &question.run,
                    correlation_id: &question.correlation_id,
                };
                effects.events = context.events(decided.decision.findings(&scope));
                reserve(&mut effects, &scope, &question, &decided, goes_ahead, raises_alerts, loaded.now);
            }
            Ok(((answer, decided.decision.verdict), effects))
        };
        let (answer, verdict) = self.decide_and_commit(mode, fact_keys, 0, decide).await?;
        self.metrics.count_verdict("send", mode, verdict);
        Ok(answer)
    }
}

fn loaded_balances(loaded: &LoadedFacts, scope: &Scope) -> Balances {
    let balance = |account| loaded.balances.get(&account).map(|balance| (account.clone(), *balance));
    if loaded.balances.is_empty() {
        Vec::new()
    } else {
        accounts(scope.budgets()).into_iter().filter_map(balance).collect()
    }
}

fn with_draft<'a>(
    scope: &Scope<'a>,
    question: &'a SendQuestion,
    decision: SendDecision<'a>,
    loaded: &LoadedFacts,
) -> SendAnswer<'a> {
    let removed = decision.removed_tools();
    let draft = |model: &'a Model| CallDraft {
        id: RecordId::default(),
        occurred_at: loaded.now.into(),
        correlation_id: question.correlation_id.as_ref(),
        operation: question.operation,
        configuration: &question.configuration,
        provider: &model.provider,
        model: &model.model_id,
        actor: question.actor.as_ref(),
        routing: scope.policy.routing_summary(scope.configuration, decision.demand),
        complexity: Complexity::measure(
            &question.messages,
            question.declared_tools().filter(|schema| !removed.contains(&schema.name)),
            model.window(),
        ),
    };
    let call = decision.gates.routing.selected.filter(|_| decision.verdict != Verdict::Blocked).map(draft);
    SendAnswer { decision, call }
}

fn reserve(
    effects: &mut Effects,
    scope: &Scope,
    question: &SendQuestion,
    decided: &SendAnswer,
    goes_ahead: bool,
    raises_alerts: bool,
    now: DateTime<Utc>,
) {
    let mut certain = Usage::default();
    if let Some((call, amount)) = decided.call.as_ref().zip(decided.decision.to_reserve).filter(|_| goes_ahead) {
        let reservation = Reservation {
            id: (*call.id).clone(),
            made_at: *call.occurred_at,
            configuration: question.configuration.clone(),
            actor: question.actor.clone(),
            accounts: scope.budgets().iter().map(|&(spender, id, _)| (spender, id)).collect(),
            tokens: amount.tokens,
            cost: amount.cost,
        };
        effects.reservation = Some(Box::new((reservation, accounts(scope.budgets()), amount)));
        // An estimate is mostly too high, and is no reason for an alert of its own.
        certain = Usage { requests: 1, cost: question.planned_cost.unwrap_or_default(), ..certain };
    }
    if raises_alerts {
        effects.notifications.extend(
            decided.decision.gates.budget.limits.iter().flat_map(|limit| budget_notifications(limit, certain, now)),
        );
    }
}
