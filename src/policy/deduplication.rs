//! Deduplicates call reports. One model call can be reported by an SDK, by instrumentations around it, and by a
//! gateway. This picks the report that counts, whatever order the reports arrive in.
//!
//! The other reports are superseded. A superseded report no longer has a call row, so it never counts again, and it
//! stays attached to the report that superseded it.

use std::cmp::Reverse;

use chrono::{DateTime, Utc};
use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use crate::base::values::Name;

/// Duplicates start at nearly the same time, so a report is compared with only this many earlier ones.
const MAX_EARLIER_COMPARED: usize = 64;

/// One report of a call, reduced to what deduplication compares. The model and the origin are digests or ids, which are
/// only tested for equality.
#[derive(Debug, Clone)]
pub struct SeenCall {
    /// Together with `started`, this is the key of the call's row.
    pub id: Name,
    pub started: DateTime<Utc>,
    pub ended: DateTime<Utc>,
    pub origin: Origin,
    pub model: i64,
    pub success: bool,
    /// The input and output tokens, or `None` if the report has neither.
    pub tokens: Option<(i64, i64)>,
    /// This is higher for a report that says more about the call.
    pub merit: i32,
    pub superseded: Option<Superseded>,
}

/// The ids that tell where a report came from.
#[derive(Debug, Clone, Copy, Default)]
pub struct Origin {
    pub trace: Option<i64>,
    pub span: Option<i64>,
    pub parent: Option<i64>,
    /// The provider's id for the answer. Some servers use one many times.
    pub response: Option<i64>,
    /// The instrumentation or gateway that made the report. One source reports each call only once.
    pub source: Option<i64>,
}

/// Records that a report does not count, and which report counts instead.
#[derive(Debug, Clone)]
pub struct Superseded {
    /// The key of the report that replaces this one.
    pub to: (DateTime<Utc>, Name),
    /// True if this report only wraps the other one, and false if it is a duplicate of it.
    pub is_wrapper: bool,
}

fn differ(a: Option<i64>, b: Option<i64>) -> bool {
    a.zip(b).is_some_and(|(a, b)| a != b)
}

fn agree(a: Option<i64>, b: Option<i64>) -> bool {
    a.is_some() && a == b
}

impl SeenCall {
    pub fn key(&self) -> (DateTime<Utc>, &Name) {
        (self.started, &self.id)
    }

    /// Returns the key of the report that superseded this one.
    pub fn successor(&self) -> Option<(DateTime<Utc>, &Name)> {
        self.superseded.as_ref().map(|Superseded { to: (started, id), .. }| (*started, id))
    }

    /// Returns whether this span only sums up its children or relays their outcome, and so is no call of its own.
    fn wraps(&self, children: &[&Self]) -> bool {
        let Some(own) = self.tokens else {
            return children.iter().any(|child| child.success == self.success || child.model == self.model);
        };
        let measured = children.iter().filter_map(|child| Some((*child, child.tokens?))).collect_vec();
        // A tool that runs during a call may make calls of its own.
        let is_part = |&(child, tokens): &(&Self, (i64, i64))| {
            let (outer, inner) = (self.origin.response, child.origin.response);
            let is_alike = agree(outer, inner) || (child.model == self.model && !differ(outer, inner));
            tokens != own && tokens.0 <= own.0 && is_alike
        };
        let sum = measured.iter().fold((0, 0), |sum, (_, tokens)| (sum.0 + tokens.0, sum.1 + tokens.1));
        measured.iter().any(is_part) || (measured.len() > 1 && sum == own)
    }

    fn duplicates_child(&self, child: &Self) -> bool {
        let is_unmeasured = child.tokens.is_none() && child.model == self.model;
        let is_same_answer = self.tokens == child.tokens || agree(self.origin.response, child.origin.response);
        self.success == child.success && (is_same_answer || is_unmeasured)
    }

    /// Returns whether this is a duplicate of `earlier`, which has the same response id.
    fn has_response_of(&self, earlier: &Self) -> bool {
        // Instrumentations differ in how they add up a stream's output.
        let are_alike = |(own, other): ((i64, i64), (i64, i64))| {
            own == other || (own.0 == other.0 && differ(self.origin.source, earlier.origin.source))
        };
        let overlaps = self.started < earlier.ended || self.started == earlier.started;
        overlaps && self.success == earlier.success && self.tokens.zip(earlier.tokens).is_none_or(are_alike)
    }

    /// Returns whether this is a duplicate that ran inside `earlier`, which is in the same trace. Times are compared
    /// because not every instrumentation makes itself the parent of what runs inside it.
    fn is_inside(&self, earlier: &Self) -> bool {
        differ(self.origin.source, earlier.origin.source)
            && !differ(self.origin.response, earlier.origin.response)
            && (self.ended <= earlier.ended || self.started == earlier.started)
            && (self.model, self.success, self.tokens) == (earlier.model, earlier.success, earlier.tokens)
    }

    /// Orders duplicates; the highest counts. Between equally detailed reports the shorter wins, as it is nearer to the
    /// provider.
    fn rank(&self) -> impl Ord {
        (self.tokens.is_some(), self.merit, Reverse(self.ended - self.started), &self.id)
    }
}

/// Marks duplicates and wrappers as superseded, and returns the indexes of the newly marked reports. All keys must
/// differ.
pub fn deduplicate(seen_calls: &mut [SeenCall]) -> Vec<usize> {
    let mut groups = CallGroups::new(seen_calls);
    let by_start = (0..seen_calls.len()).sorted_by_key(|&it| seen_calls[it].key()).collect_vec();
    groups.join_parents_with_children(&by_start);
    let left = by_start.into_iter().filter(|it| !groups.wrappers.contains_key(it)).collect_vec();
    groups.join_duplicates(grouped(&left, |it| seen_calls[it].origin.response), SeenCall::has_response_of);
    groups.join_duplicates(grouped(&left, |it| seen_calls[it].origin.trace), SeenCall::is_inside);
    let mut marked = Vec::new();
    for (index, superseded) in groups.newly_superseded() {
        seen_calls[index].superseded = Some(superseded);
        marked.push(index);
    }
    marked
}

fn grouped<K: std::hash::Hash + Eq>(indexes: &[usize], key: impl Fn(usize) -> Option<K>) -> HashMap<K, Vec<usize>> {
    let mut groups = HashMap::<K, Vec<usize>>::default();
    for (key, index) in indexes.iter().filter_map(|&index| Some((key(index)?, index))) {
        groups.entry(key).or_default().push(index);
    }
    groups
}

/// Groups the reports that have turned out to describe the same call. Reports are identified by their index.
struct CallGroups<'a> {
    seen_calls: &'a [SeenCall],
    /// For each report, the index of the report that represents its group.
    group_of: Vec<usize>,
    /// The members of each group that has more than one.
    members: HashMap<usize, Vec<usize>>,
    /// The reports that only wrap others. Each has one of its children, unless it was already known to be a wrapper.
    wrappers: HashMap<usize, Option<usize>>,
    /// The duplicates that were superseded by a report which is not in `seen_calls`.
    superseded_elsewhere: HashSet<usize>,
}

impl<'a> CallGroups<'a> {
    /// Starts from the groups that earlier runs of deduplication have found.
    fn new(seen_calls: &'a [SeenCall]) -> Self {
        let (members, wrappers, superseded_elsewhere) = Default::default();
        let mut groups =
            Self { seen_calls, group_of: (0..seen_calls.len()).collect(), members, wrappers, superseded_elsewhere };
        let indexes = HashMap::from_iter(seen_calls.iter().map(SeenCall::key).zip(0..));
        for (index, seen_call) in seen_calls.iter().enumerate() {
            match (&seen_call.superseded, seen_call.successor().and_then(|key| indexes.get(&key))) {
                (None, _) => {}
                (Some(Superseded { is_wrapper: true, .. }), _) => _ = groups.wrappers.insert(index, None),
                (Some(_), Some(&successor)) => groups.join(index, successor),
                (Some(_), None) => _ = groups.superseded_elsewhere.insert(index),
            }
        }
        groups
    }

    /// Finds the parents that wrap their children, and groups each parent that duplicates a child with that child.
    fn join_parents_with_children(&mut self, by_start: &[usize]) {
        let (all, mut duplicates) = (self.seen_calls, Vec::new());
        let children = grouped(by_start, |it| all[it].origin.trace.zip(all[it].origin.parent));
        for &parent in by_start {
            let children = all[parent].origin.trace.zip(all[parent].origin.span).and_then(|key| children.get(&key));
            let Some(children) = children.filter(|_| !self.wrappers.contains_key(&parent)) else { continue };
            if children.iter().any(|&child| self.group_of[child] == self.group_of[parent]) {
                continue;
            }
            if all[parent].wraps(&children.iter().map(|&child| &all[child]).collect_vec()) {
                self.wrappers.insert(parent, Some(children[0]));
            } else {
                let duplicated = children.iter().rfind(|&&child| all[parent].duplicates_child(&all[child]));
                duplicates.extend(duplicated.map(|&child| (parent, child)));
            }
        }
        duplicates.retain(|(_, child)| !self.wrappers.contains_key(child));
        duplicates.into_iter().for_each(|(parent, child)| self.join(parent, child));
    }

    /// Returns the wrappers and all but the best report of each group, leaving out those that were already superseded.
    fn newly_superseded(&self) -> Vec<(usize, Superseded)> {
        let all = self.seen_calls;
        let to = |(started, id): (_, &Name), is_wrapper| Superseded { to: (started, id.clone()), is_wrapper };
        let wrappers = self.wrappers.iter().filter_map(|(&it, &child)| Some((it, to(all[child?].key(), true))));
        let mut newly_superseded = wrappers.filter(|&(it, _)| all[it].superseded.is_none()).collect_vec();
        for members in self.members.values() {
            let counting =
                || members.iter().filter(|it| all[**it].superseded.is_none() && !self.wrappers.contains_key(it));
            let elsewhere =
                members.iter().find(|it| self.superseded_elsewhere.contains(it)).and_then(|&it| all[it].successor());
            let best = counting().map(|&it| &all[it]).max_by_key(|it| it.rank()).map(SeenCall::key);
            let Some(best) = elsewhere.or(best) else { continue };
            newly_superseded.extend(counting().filter(|&&it| all[it].key() != best).map(|&it| (it, to(best, false))));
        }
        newly_superseded
    }

    fn members_with(&self, seen_call: usize) -> &[usize] {
        let group = &self.group_of[seen_call];
        self.members.get(group).map_or(std::slice::from_ref(group), Vec::as_slice)
    }

    fn join(&mut self, a: usize, b: usize) {
        let [small, large] = if self.members_with(a).len() < self.members_with(b).len() { [a, b] } else { [b, a] };
        let (from, to) = (self.group_of[small], self.group_of[large]);
        if from != to {
            let moved = self.members.remove(&from).unwrap_or_else(|| vec![from]);
            moved.iter().for_each(|&it| self.group_of[it] = to);
            self.members.entry(to).or_insert_with(|| vec![to]).extend(moved);
        }
    }

    /// Returns whether both groups have a report from one source. They are then two calls, however alike they look.
    fn share_a_source(&self, a: usize, b: usize) -> bool {
        let sources = |it| self.members_with(it).iter().take(8).map(|&member| self.seen_calls[member].origin.source);
        sources(a).any(|own| sources(b).any(|other| agree(own, other)))
    }

    /// Joins each report with the nearest earlier one that it duplicates. Each list must be sorted by start time.
    fn join_duplicates(&mut self, groups: HashMap<i64, Vec<usize>>, are_duplicates: fn(&SeenCall, &SeenCall) -> bool) {
        for group in groups.into_values() {
            for (position, &later) in group.iter().enumerate() {
                let duplicate = group[..position].iter().rev().take(MAX_EARLIER_COMPARED).find(|&&earlier| {
                    are_duplicates(&self.seen_calls[later], &self.seen_calls[earlier])
                        && !self.share_a_source(later, earlier)
                });
                if let Some(&earlier) = duplicate {
                    self.join(later, earlier);
                }
            }
        }
    }
}
