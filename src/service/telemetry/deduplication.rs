//! Takes in calls that others may report too, and keeps one row for each.
//!
//! Requests settle their sightings one after another, and then store those that count. Each looks again afterwards,
//! since a later one may have tried to take back a row that was not there yet.

use chrono::TimeDelta;
use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use sha2::{Digest, Sha256};

use super::calls::{CallReport, IngestedCalls};
use crate::{
    base::values::Name,
    policy::{
        Policy,
        deduplication::{Origin, Sighting, settle},
        spellings::undated,
    },
    service::{Caller, Result, Service, batch::Batch},
    store::telemetry::{
        calls::{Call, ChargedCall},
        deduplication::Vicinity,
        retraction::retract,
    },
};

/// Bounds each statement, however large an export is.
const CALLS_A_STEP: usize = 5_000;

pub struct SightedCall {
    pub report: CallReport,
    pub origin: Origin,
    /// A gateway knows the key's user, the provider that served, and its price.
    pub is_from_gateway: bool,
}

/// How many of a request's sightings did not count.
#[derive(Default)]
pub struct Uncounted {
    pub wrappers: usize,
    pub repeats: usize,
}

/// What an [`Origin`] holds of a name.
pub fn digest(name: impl AsRef<[u8]>) -> i64 {
    Sha256::digest(name)[..8].iter().fold(0, |number, &byte| (number << 8) | i64::from(byte))
}

fn sighting(call: &Call, origin: Origin, is_from_gateway: bool) -> Sighting {
    let tokens = (call.input_tokens.unwrap_or_default().get(), call.output_tokens.unwrap_or_default().get());
    let knows = [is_from_gateway, call.actor.is_some(), call.configuration.is_some(), call.cost.is_some()];
    let knows = knows.into_iter().chain([call.cache_read_tokens.or(call.cache_write_tokens).is_some()]);
    Sighting {
        id: Name::clone(&call.id),
        started: *call.occurred_at,
        ended: *call.occurred_at + TimeDelta::milliseconds(call.latency_ms.get()),
        origin,
        model: digest(undated(&call.model)),
        success: call.success,
        tokens: (tokens != (0, 0)).then_some(tokens),
        merit: knows.fold(0, |merit, knows| 2 * merit + i32::from(knows)),
        yielded: None,
    }
}

/// A request's own sightings, and behind them its rivals. Also says which of its own have been seen before.
fn together(mut own: Vec<Sighting>, rivals: Vec<Sighting>) -> (Vec<Sighting>, HashSet<usize>) {
    let (own_count, mut resent) = (own.len(), HashSet::default());
    for rival in rivals {
        match own[..own_count].binary_search_by_key(&rival.key(), Sighting::key) {
            Ok(index) => {
                own[index].yielded = rival.yielded;
                resent.insert(index);
            }
            Err(_) => own.push(rival),
        }
    }
    (own, resent)
}

impl Service {
    /// Sightings that do not count are among the answer's duplicates.
    pub async fn report_sighted_calls(
        &self,
        caller: &Caller,
        mut batch: Batch<SightedCall>,
    ) -> Result<(IngestedCalls, Uncounted)> {
        batch.bind(|SightedCall { report, .. }| caller.bind(&mut report.configuration, &mut report.actor))?;
        let (mut calls, answer) = batch.open();
        // Someone who reports only for themselves must not displace what an application reports about them.
        let salt = caller.bound_actor().map_or(0, |actor| digest(&**actor));
        let salted = |key: Option<i64>| key.map(|key| key ^ salt);
        // Twins start together, so that they are nearly always in one step.
        calls.sort_by_cached_key(|it| (*it.report.occurred_at, Name::clone(&it.report.id)));
        calls.dedup_by(|a, b| (*a.report.occurred_at, &*a.report.id) == (*b.report.occurred_at, &*b.report.id));
        let (mut calls, mut stored, mut uncounted) = (calls.into_iter(), 0, Uncounted::default());
        let policy = self.policy();
        while calls.len() > 0 {
            let charge = CallReport::charging(&policy.catalogue);
            let step = calls.by_ref().take(CALLS_A_STEP).map(|SightedCall { report, origin, is_from_gateway }| {
                let origin = Origin { trace: salted(origin.trace), response: salted(origin.response), ..origin };
                let row = charge(report);
                (sighting(&row.call, origin, is_from_gateway), row)
            });
            let (own, rows): (Vec<_>, Vec<_>) = step.unzip();
            stored += self.store_once(caller, &policy, own, rows, &mut uncounted).await?;
        }
        Ok((IngestedCalls::new(answer, stored, &policy), uncounted))
    }

    /// `own` and their `rows` are in the order of their keys.
    async fn store_once(
        &self,
        caller: &Caller,
        policy: &Policy,
        own: Vec<Sighting>,
        mut rows: Vec<ChargedCall>,
        uncounted: &mut Uncounted,
    ) -> Result<usize> {
        let vicinity = Vicinity::of(&own);
        let (transaction, rivals) = vicinity.lock(&self.database).await?;
        let (mut all, resent) = together(own, rivals);
        let yielding = settle(&mut all);
        let news = (0..rows.len()).filter(|index| !resent.contains(index)).chain(yielding.iter().copied());
        vicinity.announce(transaction, &news.unique().map(|index| &all[index]).collect_vec()).await?;

        let (own, rivals) = all.split_at(rows.len());
        let indexes = HashMap::from_iter(own.iter().map(Sighting::key).zip(0_usize..));
        let mut lost =
            yielding.iter().filter(|&&index| index >= own.len()).map(|&index| all[index].key()).collect_vec();
        for (rival, &successor) in rivals.iter().filter_map(|it| Some((it, indexes.get(&it.successor()?)?))) {
            // The earlier report has settled the reservation. Without telemetry its charge cannot be found, and stands.
            rows[successor].settles_since = None;
            rows[successor].accounts.take_if(|_| !policy.settings.telemetry_enabled);
            lost.push(rival.key());
        }
        for yielded in own.iter().flat_map(|it| &it.yielded) {
            *(if yielded.is_wrapper { &mut uncounted.wrappers } else { &mut uncounted.repeats }) += 1;
        }
        let counted = rows.into_iter().zip(own).filter(|(_, it)| it.yielded.is_none());
        let stored = self.store_calls(policy, counted.map(|(row, _)| row).collect()).await?;

        let overtaken = vicinity.yielded(&self.database).await?;
        lost.extend(overtaken.iter().map(Sighting::key).filter(|key| indexes.contains_key(key)));
        lost.extend(resent.iter().map(|&index| &own[index]).filter(|it| it.yielded.is_some()).map(Sighting::key));
        if !lost.is_empty() {
            let accounts_of = |configuration: Option<&Name>, actor: Option<&Name>| {
                policy.catalogue.accounts_of(configuration, actor).into_iter().collect()
            };
            let lost = lost.into_iter().sorted().dedup().collect_vec();
            retract(&self.database, &lost, caller.configurations(), accounts_of).await?;
        }
        Ok(stored)
    }
}
