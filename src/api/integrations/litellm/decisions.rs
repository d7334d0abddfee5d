//! A request through LiteLLM is a send, and the tool calls of its answer are decided as one.

use std::sync::Arc;

use foldhash::HashSet;
use itertools::Itertools;

use super::shown::{Called, Declaration, Offered};
use crate::{
    api::integrations::name,
    base::{
        input::{Fault, MOST_ENTRIES},
        values::Name,
        vocabulary::Operation,
    },
    policy::{
        Policy,
        catalogue::RuleEffect,
        gates::{OfferedTool, SendDecision, SendQuestion, ToolCallQuestion, Verdict},
        rules::CallCounts,
    },
    service::{Caller, Error, Result, Service, decisions::Mode},
};

const MOST_NAMED: usize = 20;

/// What LiteLLM is to do.
pub enum Passage {
    Free,
    Blocked(String),
    /// The request goes on without some of its tools.
    Trimmed {
        kept: Vec<Declaration>,
        dropped: Vec<Declaration>,
    },
}

impl Passage {
    pub fn blocked(reason: impl std::fmt::Display) -> Self {
        Self::Blocked(format!("llmgov: {reason}"))
    }

    pub fn is_blocked(&self) -> bool {
        matches!(self, Self::Blocked(_))
    }
}

/// LiteLLM can be set to let a call pass when its guardrail fails, so these are blocks, not errors.
pub fn as_block(error: Error) -> Result<Passage> {
    match error {
        Error::Unknown(unknown) => Ok(Passage::blocked(format_args!(
            "there is no configuration `{}`; add one with that id, which describes all that this model group can reach.",
            unknown.id
        ))),
        Error::Invalid(faults) => {
            Ok(Passage::blocked(faults.iter().map(|it| format!("{} {}", it.pointer, it.message)).join("; ")))
        }
        Error::Forbidden(cause) => Ok(Passage::blocked(cause)),
        error => Err(error),
    }
}

/// Who makes a call.
pub struct Party<'a> {
    service: &'a Service,
    caller: &'a Arc<Caller>,
    actor: Option<Name>,
    correlation_id: Option<Name>,
}

impl<'a> Party<'a> {
    pub fn new(service: &'a Service, caller: &'a Arc<Caller>, user: Option<&str>, call: Option<&str>) -> Result<Self> {
        Ok(Self { service, caller, actor: name("user", user)?, correlation_id: call.and_then(|id| id.parse().ok()) })
    }

    pub fn configuration(model_group: Option<&str>) -> Result<Name, Fault> {
        name("model", model_group)?
            .ok_or_else(|| Fault::at_field("model", "is required, as it names the configuration"))
    }

    pub async fn judge_request(self, configuration: Name, mut offered: Offered) -> Result<Passage> {
        let schemas = offered.declarations.iter().flat_map(|it| &it.tools);
        let question = SendQuestion {
            configuration,
            // LiteLLM picks the model itself.
            operation: Operation::Other,
            actor: self.actor,
            task: None,
            run: None,
            correlation_id: self.correlation_id,
            planned_cost: None,
            max_output_tokens: offered.max_output_tokens,
            tools: Vec::new(),
            messages: std::mem::take(&mut offered.messages),
            tool_schemas: schemas.take(MOST_ENTRIES + 1).cloned().collect(),
        };
        if question.tool_schemas.len() > MOST_ENTRIES {
            return Err(Fault::at_field("tools", format!("must declare at most {MOST_ENTRIES} tools")).into());
        }
        let policy = self.service.policy();
        let deciding = self.service.decide_send(self.caller, question, Mode::Gateway, move |decided, question| {
            let passage = passage_of(&policy, &decided.decision, question, offered);
            let goes_ahead = !passage.is_blocked();
            (passage, goes_ahead)
        });
        deciding.await
    }

    pub async fn judge_answer(self, configurations: &[Name], Called { calls, messages }: Called) -> Result<Passage> {
        let (mut questions, mut earlier) = (Vec::new(), CallCounts::default());
        for (tool, arguments) in calls {
            questions.extend(configurations.iter().map(|configuration| ToolCallQuestion {
                actor: self.actor.clone(),
                correlation_id: self.correlation_id.clone(),
                arguments: arguments.clone(),
                messages: messages.clone(),
                earlier_in_batch: earlier.clone(),
                ..ToolCallQuestion::new(configuration.clone(), tool.clone())
            }));
            // The calls pass or fail as one, so a later one runs only if all before it do.
            earlier.add(&tool);
        }
        let objections = self.service.decide_as_one(self.caller, questions).await?;
        Ok(if objections.is_empty() { Passage::Free } else { Passage::blocked(objections.join(" ")) })
    }
}

fn passage_of(policy: &Policy, decision: &SendDecision, question: &SendQuestion, offered: Offered) -> Passage {
    if decision.verdict == Verdict::Blocked {
        return Passage::blocked(decision.gates.refusals());
    }
    let removed = decision.removed_tools();
    let may_stay = |declaration: &Declaration| !declaration.tools.iter().any(|tool| removed.contains(&tool.name));
    let (kept, dropped): (Vec<_>, Vec<_>) = offered.declarations.into_iter().partition(may_stay);
    // Nothing is taken out of a message. And a request that has lost all its tools is not the one that was meant.
    let is_in_message = question.messages.tools.iter().any(|tool| removed.contains(&tool.name));
    if is_in_message || (kept.is_empty() && !dropped.is_empty()) {
        let refused = decision.tools.iter().filter(|it| removed.contains(&it.tool)).take(MOST_NAMED);
        let reasons = refused.map(|it| format!("`{}` ({})", it.tool, it.reason.iter().join(""))).join(", ");
        let which = if is_in_message { "these tools may not" } else { "none of the tools may" };
        return Passage::blocked(format_args!("{which} be offered: {reasons}; send the request without them."));
    }
    let hosted = kept.iter().filter(|it| it.is_hosted).flat_map(|it| &it.tools).map(|tool| &tool.name);
    let hosted: HashSet<_> = hosted.chain(&offered.hosted_in_messages).collect();
    match decision.tools.iter().find(|it| hosted.contains(&it.tool) && depends_on_the_call(policy, it)) {
        Some(OfferedTool { tool, .. }) => Passage::blocked(format_args!(
            "the provider would run `{tool}` before a person or a rule could judge the call; send the request without it."
        )),
        None if dropped.is_empty() => Passage::Free,
        None => Passage::Trimmed { kept, dropped },
    }
}

fn depends_on_the_call(policy: &Policy, offered: &OfferedTool) -> bool {
    let mut rules = offered.rules.iter().filter_map(|id| policy.catalogue.rules.get(id));
    offered.verdict != Verdict::Allowed
        || rules.any(|rule| rule.when.is_some() && rule.effect != RuleEffect::WaiveApproval && !rule.observe)
}
