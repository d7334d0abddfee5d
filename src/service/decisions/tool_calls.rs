//! Several tool calls that a gateway asks about at once. Those that need no facts are decided in one pass over the
//! snapshot, and their events share one commit.

use std::sync::Arc;

use foldhash::HashSet;
use futures_util::future::join_all;
use itertools::Itertools;

use super::{
    effects::{Effects, Mode},
    facts::{Known, Needs},
    tool_call::{Asking, Judged, Purpose},
};
use crate::{
    policy::gates::{ToolCallQuestion, Verdict},
    service::{Caller, Error, Result, Service},
    store::approvals::CallDigest,
};

const GATEWAY: Purpose = Purpose::Decide(Mode::Gateway);
/// As many bytes take about as long to search as a question takes to decide.
const BYTES_A_QUESTION: usize = 256;

/// What stands in the way of each call, and its verdict.
type Objections = Vec<(Option<String>, Verdict)>;

/// What the snapshot alone can say.
struct FirstPass<T> {
    /// `None` for those that are open.
    decided: Vec<Result<Option<(T, Verdict)>>>,
    /// The questions that need facts, each with its place.
    open: Vec<(usize, Asking)>,
    answer: fn(Judged) -> T,
}

impl<T> FirstPass<T> {
    fn decide(&mut self, asking: Asking, known: &Known, all: &mut Effects) {
        let decided = match asking.question.run {
            Some(_) => Ok(None),
            None => asking.decide(known, None, self.answer).map(|(decided, effects)| {
                all.events.extend(effects.events);
                decided
            }),
        };
        if matches!(decided, Ok(None)) {
            self.open.push((self.decided.len(), asking));
        }
        self.decided.push(decided);
    }
}

fn weight(questions: &[ToolCallQuestion]) -> usize {
    questions.iter().map(|question| question.bytes() + BYTES_A_QUESTION).sum()
}

impl Service {
    /// Each as [`Self::decide_tool_call`] would decide it for a gateway, in their order. Neighbours with one actor and
    /// configuration share the gates that do not look at the tool. Where no gate has anything to say, the answer is
    /// `allowed`, and no message is worded.
    pub async fn decide_each<T: Send + 'static>(
        &self,
        caller: &Arc<Caller>,
        questions: Vec<ToolCallQuestion>,
        answer: fn(Judged) -> T,
        allowed: fn() -> T,
    ) -> Result<Vec<Result<T>>> {
        let mut pass = FirstPass { decided: Vec::with_capacity(questions.len()), open: Vec::new(), answer };
        let (bytes, mut groups) = (weight(&questions), Vec::<Result<(Asking, Vec<_>)>>::new());
        for question in questions {
            match groups.last_mut() {
                Some(Ok((first, others))) if first.is_like(&question) => others.push(question),
                _ => groups.push(self.asking(caller, question, GATEWAY).await.map(|first| (first, Vec::new()))),
            }
        }
        let first_pass = move |known: &Known| {
            let mut effects = Effects::default();
            for group in groups {
                match group {
                    Ok((first, others)) => {
                        pass.decide(first.about(first.question.clone()), known, &mut effects);
                        let scope = if others.is_empty() { None } else { first.clear_scope(known) };
                        for question in others {
                            match scope.as_ref().is_some_and(|scope| scope.is_clear_for(&question.tool)) {
                                true => pass.decided.push(Ok(Some((allowed(), Verdict::Allowed)))),
                                false => pass.decide(first.about(question), known, &mut effects),
                            }
                        }
                    }
                    Err(error) => pass.decided.push(Err(error)),
                }
            }
            Ok((pass, effects))
        };
        let FirstPass { mut decided, open, .. } =
            self.conclude(Mode::Gateway, Needs::default(), bytes, first_pass).await?;
        // They join the docket in their order, and so share a transaction.
        let with_facts = open.into_iter().map(async |(index, asking)| {
            let needs = asking.needs();
            let call = needs.call;
            (index, self.conclude(Mode::Gateway, needs, 0, move |known| asking.decide(known, call, answer)).await)
        });
        for (index, outcome) in join_all(with_facts).await {
            decided[index] = outcome;
        }
        let counted = |decided: Result<Option<(T, Verdict)>>| {
            let (answer, verdict) = decided?.ok_or(Error::Overloaded)?;
            self.metrics.count_verdict("toolCall", Mode::Gateway, verdict);
            Ok(answer)
        };
        Ok(decided.into_iter().map(counted).collect())
    }

    /// For calls that name no run, and pass or fail as one. Gives the objections; with any, no approval is used.
    pub async fn decide_as_one(&self, caller: &Arc<Caller>, questions: Vec<ToolCallQuestion>) -> Result<Vec<String>> {
        let (bytes, mut askings) = (weight(&questions), Vec::new());
        for question in questions {
            askings.push(self.asking(caller, question, GATEWAY).await?);
        }
        let first_pass = move |known: &Known| {
            let (objections, effects) = as_one(known, askings.iter().map(|asking| (asking, None)))?;
            let events = effects.into_iter().flat_map(|it| it.events).collect();
            let needs = askings.iter().filter(|_| objections.is_none()).map(Asking::needs).collect_vec();
            Ok(((objections, askings, needs), Effects { events, ..Effects::default() }))
        };
        let objections = match self.conclude(Mode::Gateway, Needs::default(), bytes, first_pass).await? {
            (None, askings, needs) => {
                let calls = needs.iter().map(|it| it.call).collect_vec();
                self.conclude_under_locks(needs, move |known| as_one(known, askings.iter().zip(calls))).await?
            }
            (objections, ..) => objections,
        };
        let (objections, verdicts): (Vec<_>, Vec<_>) = objections.ok_or(Error::Overloaded)?.into_iter().unzip();
        verdicts.into_iter().for_each(|verdict| self.metrics.count_verdict("toolCall", Mode::Gateway, verdict));
        Ok(objections.into_iter().flatten().unique().collect())
    }
}

/// `None` if a call may have an approval that was not looked for.
fn as_one<'a>(
    known: &Known,
    askings: impl Iterator<Item = (&'a Asking, Option<CallDigest>)>,
) -> Result<(Option<Objections>, Vec<Effects>)> {
    let (mut objections, mut all) = (Objections::new(), Vec::<Effects>::new());
    let (mut used, mut judged) = (HashSet::default(), HashSet::default());
    for (asking, call) in askings {
        let (Some((objection, verdict)), effects) = asking.decide(known, call, |judged| judged.objection())? else {
            return Ok((None, Vec::new()));
        };
        if effects.used_approval.as_ref().is_some_and(|approval| !used.insert(approval.clone())) {
            let tool = &asking.question.tool;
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
