//! The verdicts on all tools at once.

use crate::{
    base::values::Name,
    policy::{
        Policy,
        gates::{Actor, Facts, OfferedTool, Scope},
    },
    service::{Caller, Result, Service, budgets::balances::accounts},
    store::db::record::now,
};

impl Caller {
    /// The configurations of a matrix that names none.
    pub fn usable_configurations(&self, policy: &Policy) -> Vec<Name> {
        policy.catalogue.configurations.keys().filter(|id| self.check_configuration(id).is_ok()).cloned().collect()
    }
}

impl Service {
    pub async fn matrix_row(
        &self,
        caller: &Caller,
        policy: &Policy,
        configuration: &Name,
        mut actor: Option<Name>,
    ) -> Result<Vec<OfferedTool>> {
        caller.bind_question(configuration, &mut actor, true)?;
        let scope = Scope::find(policy, configuration, None, Actor::named(&policy.catalogue, actor.as_ref()))?;
        let facts =
            Facts { balances: self.recent_balances(policy, accounts(scope.budgets())).await?, ..Facts::default() };
        let standing = scope.standing(&facts, Some(now()));
        Ok(policy.catalogue.tools.values().map(|tool| scope.offered_tool(standing, &tool.id, Some(tool))).collect())
    }
}
