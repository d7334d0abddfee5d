//! Builds the AuthZEN answer to one evaluation.

use std::borrow::Cow;

use itertools::Itertools;

use crate::{
    api::prelude::*,
    policy::gates::{Gate, Verdict},
    service::decisions::Judged,
};

const ALLOWED: &str = "The call is allowed.";

#[derive(Serialize, ToSchema)]
#[schema(as = AuthzenDecision)]
pub struct Decision {
    /// True only if the verdict is `allowed`.
    pub decision: bool,
    #[schema(inline)]
    context: DecisionContext,
}

#[derive(Serialize, ToSchema)]
struct DecisionContext {
    verdict: Verdict,
    /// Why the access is denied. It is the reason of the first gate that refuses, or one of `unsupportedAction`,
    /// `unsupportedResource` and `noConfiguration`, or the code of the error that prevented the evaluation.
    #[schema(value_type = Option<String>)]
    reason: Option<&'static str>,
    #[schema(value_type = String)]
    message: Cow<'static, str>,
    /// The approval that the call waits for, has used, or was refused by.
    approval: Option<Name>,
}

impl Decision {
    fn new(verdict: Verdict, reason: Option<&'static str>, message: Cow<'static, str>, approval: Option<Name>) -> Self {
        Self { decision: verdict == Verdict::Allowed, context: DecisionContext { verdict, reason, message, approval } }
    }

    pub fn denial(reason: &'static str, message: impl Into<Cow<'static, str>>) -> Self {
        Self::new(Verdict::Blocked, Some(reason), message.into(), None)
    }

    pub fn of_call(judged: Judged) -> Self {
        let reason = judged.decision.gates.all().find(|gate| gate.refuses()).and_then(|gate| gate.reason);
        let message = judged.objection().map_or(ALLOWED.into(), Cow::Owned);
        Self::new(judged.decision.verdict, reason.map(Into::into), message, judged.approval().cloned())
    }

    pub fn of_access(gate: Gate) -> Self {
        let verdict = if gate.refuses() { Verdict::Blocked } else { Verdict::Allowed };
        Self::new(verdict, gate.reason.map(Into::into), gate.message, None)
    }

    /// Turns the error of a failed evaluation into a denial.
    pub fn of_failure(error: Error) -> Self {
        let message = match &error {
            Error::Invalid(faults) => faults.iter().map(|it| format!("`{}` {}.", it.pointer, it.message)).join(" "),
            error => error.to_string(),
        };
        Self::denial(Problem::from(error).code.into(), message)
    }
}
