//! What a gateway asks before there is a call: whether the actor is let in, and which tools to show them.

use super::{
    effects::{Mode, Occasion},
    facts::Needs,
};
use crate::{
    base::values::Name,
    policy::{
        Policy,
        gates::{Facts, Gate, Scope, Standing},
    },
    service::{Caller, Result, Service, budgets::balances::accounts},
    store::db::record::now,
};

pub struct AccessQuestion {
    pub configuration: Name,
    pub actor: Option<Name>,
    pub run: Option<Name>,
    pub correlation_id: Option<Name>,
}

impl AccessQuestion {
    fn scope<'a>(&'a mut self, policy: &'a Policy, caller: &Caller) -> Result<(&'a Self, Scope<'a>)> {
        caller.bind_question(&self.configuration, &mut self.actor, false)?;
        Ok((self, Mode::Gateway.scope(policy, &self.configuration, &None, &self.actor)?))
    }
}

impl Service {
    /// A refusal is committed as an event.
    pub async fn decide_access(&self, caller: &Caller, mut question: AccessQuestion) -> Result<Gate> {
        let policy = self.policy();
        let (AccessQuestion { run, correlation_id, .. }, scope) = question.scope(&policy, caller)?;
        let (gate, verdict, finding) = scope.decide_access(&self.facts_of_run(caller, run.as_ref()).await?);
        let occasion = Occasion { scope: &scope, app: &caller.app, run, correlation_id };
        self.events.write(occasion.events(Vec::from_iter(finding))).await?;
        self.metrics.count_verdict("access", Mode::Gateway, verdict);
        Ok(gate)
    }

    /// All that [`Scope::tool_verdict`] needs. Nothing is recorded.
    pub async fn standing<'a>(
        &self,
        caller: &Caller,
        policy: &'a Policy,
        question: &'a mut AccessQuestion,
    ) -> Result<(Scope<'a>, Standing)> {
        let (question, scope) = question.scope(policy, caller)?;
        let mut facts = self.facts_of_run(caller, question.run.as_ref()).await?;
        facts.balances = self.recent_balances(policy, accounts(scope.budgets())).await?;
        let standing = scope.standing(&facts, Some(now()));
        Ok((scope, standing))
    }

    /// For a question that adds nothing to the run's trail, and so takes no lock on it.
    pub(super) async fn facts_of_run(&self, caller: &Caller, run: Option<&Name>) -> Result<Facts> {
        let Some(run) = run else { return Ok(Facts::default()) };
        let known = Box::pin(self.look_up(&Needs { run: Some(run.clone()), ..Needs::default() })).await?;
        let trail = known.runs.get(run).filter(|state| caller.sees_trail(state)).map(|state| state.trail());
        Ok(Facts { trail, ..Facts::default() })
    }
}
