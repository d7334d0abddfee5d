//! The question before a tool runs. A live one is added to its run's trail, and uses up the approval that allows it.

use std::sync::Arc;

use chrono::TimeDelta;
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use super::{
    effects::{Effects, EventContext, Mode},
    facts::{FactKeys, LoadedFacts},
    state::Decisions,
};
use crate::{
    base::values::Name,
    domain::decisions::RunDecision,
    policy::{
        Policy,
        approvals::ApprovalStatus,
        gates::{Facts, Scope, ToolCallDecision, ToolCallQuestion, Trail, Verdict},
    },
    service::{
        Caller, Error, Result,
        budgets::{Balances, accounts},
        notifications::approval_notification,
    },
    store::approvals::{ApprovalRow, CallDigest},
};

pub const DEFAULT_APPROVAL_LIFETIME: TimeDelta = TimeDelta::days(1);

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Decide(Mode),
    /// Opens an approval that lasts this long if the call needs one, and changes nothing else.
    RequestApproval(TimeDelta),
}

/// A decision on a tool call, with the approval that it may have opened.
pub struct Judged<'a> {
    pub decision: &'a ToolCallDecision<'a>,
    /// The approval that this question has opened.
    pub opened: Option<&'a Name>,
}

impl Judged<'_> {
    /// Returns the approval that the call waits for, has used, or was refused by.
    pub fn approval(&self) -> Option<&Name> {
        self.opened.or(self.decision.gates.approval.approval.as_ref().map(|approval| &approval.id))
    }

    /// Returns why a gateway must not let the call through, in words for the gateway's user.
    pub fn objection(&self) -> Option<String> {
        let tool = self.decision.tool;
        match (self.decision.verdict, self.approval()) {
            (Verdict::Allowed, _) => None,
            (Verdict::Blocked, _) => Some(self.decision.gates.refusals()),
            (_, Some(id)) => {
                Some(format!("`{tool}` needs a person's approval; once `{id}` is approved, the same call passes once."))
            }
            (_, None) => {
                Some(format!("`{tool}` needs a person's approval, for which its arguments must be given as an object."))
            }
        }
    }
}

/// A question that has been checked against its caller, with the facts that need no lock.
pub(super) struct PreparedCall {
    policy: Arc<Policy>,
    caller: Arc<Caller>,
    pub question: ToolCallQuestion,
    purpose: Purpose,
    balances: Balances,
}

impl Purpose {
    fn mode(self) -> Mode {
        if let Self::Decide(mode) = self { mode } else { Mode::Live }
    }
}

impl Decisions {
    /// The decision borrows from the policy and the question, so `answer` takes from it what the caller needs.
    pub async fn decide_tool_call<T: Send + 'static>(
        &self,
        caller: &Arc<Caller>,
        question: ToolCallQuestion,
        purpose: Purpose,
        answer: impl Fn(Judged) -> T + Copy + Send + 'static,
    ) -> Result<T> {
        let bytes = question.bytes();
        self.decide_prepared(self.prepare(caller, question, purpose).await?, bytes, answer).await
    }

    /// `bytes` is about how much text the rules have to search for the whole request.
    pub(super) async fn decide_prepared<T: Send + 'static>(
        &self,
        prepared: PreparedCall,
        bytes: usize,
        answer: impl Fn(Judged) -> T + Copy + Send + 'static,
    ) -> Result<T> {
        let (purpose, mode) = (prepared.purpose, prepared.purpose.mode());
        let prepared = Arc::new(prepared);
        // Most calls need no approval, so the first try looks for none.
        let mut needs_facts = prepared.question.run.is_some() || purpose != Purpose::Decide(mode);
        loop {
            let fact_keys = if needs_facts { prepared.fact_keys() } else { FactKeys::default() };
            let (prepared, call) = (prepared.clone(), fact_keys.call);
            if let Some((answer, verdict)) = self
                .decide_and_commit(mode, fact_keys, bytes, move |loaded| prepared.decide(loaded, call, answer))
                .await?
            {
                if purpose == Purpose::Decide(mode) {
                    self.metrics.count_verdict("toolCall", mode, verdict);
                }
                return Ok(answer);
            }
            needs_facts = true;
        }
    }

    pub(super) async fn prepare(
        &self,
        caller: &Arc<Caller>,
        mut question: ToolCallQuestion,
        purpose: Purpose,
    ) -> Result<PreparedCall> {
        let (policy, mode) = (self.snapshot.policy(), purpose.mode());
        caller.bind_question(&question.configuration, &mut question.actor, mode == Mode::Simulation)?;
        let accounts = accounts(&policy.catalogue.budgets_for(Some(&question.configuration), question.actor.as_ref()));
        let balances = self.budgets.recent_balances(&policy, accounts).await?;
        Ok(PreparedCall { policy, caller: caller.clone(), question, purpose, balances })
    }
}

impl PreparedCall {
    fn scope(&self) -> Result<Scope<'_>> {
        let ToolCallQuestion { configuration, task, actor, .. } = &self.question;
        Ok(self.purpose.mode().scope(&self.policy, configuration, task, actor)?)
    }

    pub fn fact_keys(&self) -> FactKeys {
        let ToolCallQuestion { configuration, task, tool, actor, run, arguments, .. } = &self.question;
        let identity = serde_json::json!([self.caller.app, configuration, task, tool, actor, run]).to_string();
        let call = arguments
            .as_ref()
            .map(|it| Sha256::new_with_prefix(identity).chain_update(it.canonical()).finalize().into());
        let own_approvals = run.is_some() && self.policy.catalogue.counts_calls(configuration, tool);
        FactKeys { run: run.clone(), own_approvals, call, accounts: Vec::new() }
    }

    /// The answer is `None` if the call needs an approval and none has been looked for. It must then be decided again.
    pub fn decide<T>(
        &self,
        loaded: &LoadedFacts,
        call: Option<CallDigest>,
        answer: impl Fn(Judged) -> T,
    ) -> Result<(Option<(T, Verdict)>, Effects)> {
        let (question, scope) = (&self.question, self.scope()?);
        let facts = Facts {
            trail: self.trail(loaded)?,
            approval: call.and_then(|call| loaded.approvals.get(&call[..]).cloned()),
            balances: self.balances.clone(),
        };
        let decision = scope.decide_tool_call(question, &facts, loaded.now);
        let needs_approval = decision.verdict == Verdict::AllowedAfterApproval;
        if needs_approval && call.is_none() && question.arguments.is_some() {
            return Ok((None, Effects::default()));
        }
        let lifetime = match self.purpose {
            Purpose::RequestApproval(lifetime) => Some(lifetime),
            Purpose::Decide(mode) => (mode == Mode::Gateway).then_some(DEFAULT_APPROVAL_LIFETIME),
        };
        let mut effects = Effects::default();
        if let Some((call, lifetime)) =
            call.zip(lifetime).filter(|_| needs_approval && decision.gates.approval.approval.is_none())
        {
            let row = self.new_approval(&decision, loaded, lifetime);
            effects.notifications.push(approval_notification(&row, loaded.now));
            effects.new_approval = Some(Box::new((call, row)));
        }
        let opened = effects.new_approval.as_ref().map(|new| new.1.id.clone());
        let judged = Judged { decision: &decision, opened: opened.as_ref() };
        if matches!(self.purpose, Purpose::Decide(Mode::Live | Mode::Gateway)) {
            self.record(&mut effects, &scope, &judged, loaded);
        }
        Ok((Some((answer(judged), decision.verdict)), effects))
    }

    fn trail(&self, loaded: &LoadedFacts) -> Result<Option<Trail>> {
        let Some(run) = &self.question.run else { return Ok(None) };
        match loaded.runs.get(run) {
            Some(state) if self.purpose.mode() != Mode::Simulation && !self.caller.can_access(state.into()) => {
                Err(Error::Taken(format!("A different run has the id `{run}`.")))
            }
            Some(state) if self.caller.sees_trail(state) => {
                let mut trail = state.trail();
                for (tool, count) in loaded.own_approvals.get(run).into_iter().flatten() {
                    let entry = trail.tools.entry(tool.clone()).or_default();
                    (entry.allowed, entry.any_not_blocked) = (entry.allowed + count.unsigned_abs(), true);
                }
                Ok(Some(trail))
            }
            _ => Ok(Some(Trail::default())),
        }
    }

    fn new_approval(&self, decision: &ToolCallDecision, loaded: &LoadedFacts, lifetime: TimeDelta) -> ApprovalRow {
        let ToolCallQuestion { configuration, task, tool, actor, run, arguments, .. } = &self.question;
        // What the person sees is exactly what the digest binds.
        let arguments =
            arguments.as_ref().and_then(|it| RawValue::from_string(it.canonical().to_owned()).ok()).map(Into::into);
        ApprovalRow {
            id: uuid::Uuid::now_v7().into(),
            status: ApprovalStatus::Pending,
            app: self.caller.app.clone(),
            configuration: configuration.clone(),
            task: task.clone(),
            tool: tool.clone(),
            actor: actor.clone(),
            run: run.clone(),
            arguments,
            why: decision.gates.approval.gate.message.replace('\0', ""),
            approver_sets: decision.gates.approval.approvers.clone(),
            created_at: loaded.now,
            expires_at: loaded.now + lifetime,
            decided_by: None,
            decided_at: None,
            used_at: None,
        }
    }

    fn record(&self, effects: &mut Effects, scope: &Scope, judged: &Judged, loaded: &LoadedFacts) {
        let (question, decision, app) = (&self.question, judged.decision, &self.caller.app);
        let findings = decision.findings();
        effects.trail = question.run.as_ref().map(|run| {
            let blocking = findings.iter().filter(|finding| !finding.observed_only).find_map(|finding| finding.rule);
            let entry = RunDecision {
                run: run.clone(),
                occurred_at: loaded.now,
                configuration: question.configuration.clone(),
                tool: question.tool.clone(),
                actor: question.actor.clone(),
                verdict: decision.verdict,
                reason: decision.gates.all().find(|gate| gate.refuses()).and_then(|gate| gate.reason),
                rule: blocking.or(decision.gates.approval.rule).cloned(),
                approval: judged.approval().cloned(),
                catalogue_revision: decision.catalogue_revision,
            };
            Box::new((entry, app.clone()))
        });
        effects.used_approval = judged.approval().filter(|_| decision.verdict == Verdict::Allowed).cloned();
        effects.events =
            EventContext { now: loaded.now, scope, app, run: &question.run, correlation_id: &question.correlation_id }
                .events(findings);
    }
}
