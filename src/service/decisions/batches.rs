//! Several tool calls that a gateway asks about at once.

use std::sync::Arc;

use foldhash::HashSet;
use futures_util::future::join_all;
use itertools::Itertools;

use super::{
    effects::{Effects, Mode},
    facts::{FactKeys, LoadedFacts},
    state::Decisions,
    tool_call::{Judged, PreparedCall, Purpose},
};
use crate::{
    policy::gates::{ToolCallQuestion, Verdict},
    service::{Caller, Error, Result},
    store::approvals::CallDigest,
};

const GATEWAY: Purpose = Purpose::Decide(Mode::Gateway);
/// Deciding a question takes about as long as searching this many bytes.
const BYTES_PER_QUESTION: usize = 256;

/// What stands in the way of each call, and its verdict.
type Objections = Vec<(Option<String>, Verdict)>;

fn total_bytes(questions: &[ToolCallQuestion]) -> usize {
    questions.iter().map(|question| question.bytes() + BYTES_PER_QUESTION).sum()
}

impl Decisions {
    /// Decides each call on its own. They reach the decision batcher in their order, and so share a commit.
    pub async fn decide_each<T: Send + 'static>(
        &self,
        caller: &Arc<Caller>,
        questions: Vec<ToolCallQuestion>,
        answer: fn(Judged) -> T,
    ) -> Vec<Result<T>> {
        let (bytes, mut prepared) = (total_bytes(&questions), Vec::new());
        for question in questions {
            prepared.push(self.prepare(caller, question, GATEWAY).await);
        }
        join_all(prepared.into_iter().map(async |call| self.decide_prepared(call?, bytes, answer).await)).await
    }

    /// Decides calls that name no run, and that are allowed only all together. Returns the objections to them. If there
    /// are any, no approval is used up.
    pub async fn decide_together(&self, caller: &Arc<Caller>, questions: Vec<ToolCallQuestion>) -> Result<Vec<String>> {
        let (bytes, mut prepared_calls) = (total_bytes(&questions), Vec::new());
        for question in questions {
            prepared_calls.push(self.prepare(caller, question, GATEWAY).await?);
        }
        let first_try = move |loaded: &LoadedFacts| {
            let (objections, effects) = decide_all(loaded, prepared_calls.iter().map(|prepared| (prepared, None)))?;
            let events = effects.into_iter().flat_map(|it| it.events).collect();
            let fact_keys =
                prepared_calls.iter().filter(|_| objections.is_none()).map(PreparedCall::fact_keys).collect_vec();
            Ok(((objections, prepared_calls, fact_keys), Effects { events, ..Effects::default() }))
        };
        let objections = match self.decide_and_commit(Mode::Gateway, FactKeys::default(), bytes, first_try).await? {
            (None, prepared_calls, fact_keys) => {
                let calls = fact_keys.iter().map(|it| it.call).collect_vec();
                self.decide_in_batch(fact_keys, move |loaded| decide_all(loaded, prepared_calls.iter().zip(calls)))
                    .await?
            }
            (objections, ..) => objections,
        };
        let (objections, verdicts): (Vec<_>, Vec<_>) = objections.ok_or(Error::Overloaded)?.into_iter().unzip();
        verdicts.into_iter().for_each(|verdict| self.metrics.count_verdict("toolCall", Mode::Gateway, verdict));
        Ok(objections.into_iter().flatten().unique().collect())
    }
}

/// The objections are `None` if a call needs an approval and none has been looked for.
fn decide_all<'a>(
    loaded: &LoadedFacts,
    prepared_calls: impl Iterator<Item = (&'a PreparedCall, Option<CallDigest>)>,
) -> Result<(Option<Objections>, Vec<Effects>)> {
    let (mut objections, mut all) = (Objections::new(), Vec::<Effects>::new());
    let (mut used, mut judged) = (HashSet::default(), HashSet::default());
    for (prepared, call) in prepared_calls {
        let (Some((objection, verdict)), effects) = prepared.decide(loaded, call, |judged| judged.objection())? else {
            return Ok((None, Vec::new()));
        };
        if effects.used_approval.as_ref().is_some_and(|approval| !used.insert(approval.clone())) {
            let tool = &prepared.question.tool;
            let objection = format!("The answer repeats a call of `{tool}`, and its approval lets it pass only once.");
            objections.push((Some(objection), Verdict::Blocked));
        } else if call.is_none_or(|call| judged.insert((call, verdict))) {
            // A repeated call with the same verdict would only open a second approval, or record the same events.
            objections.push((objection, verdict));
            all.push(effects);
        }
    }
    if objections.iter().any(|(objection, _)| objection.is_some()) {
        all.iter_mut().for_each(|effects| effects.used_approval = None);
    }
    Ok((Some(objections), all))
}
