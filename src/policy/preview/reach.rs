//! Finds the changes in which providers a call can reach.

use std::{collections::BTreeMap, sync::Arc};

use serde::Serialize;
use utoipa::ToSchema;

use super::sides::{Difference, MAX_NAMES_PER_ENTRY, Sides};
use crate::{
    base::{values::Name, vocabulary::TrustZone},
    policy::catalogue::{Configuration, Provider, Reach},
};

/// A change in the providers or the trust zone that a configuration can reach.
#[derive(Serialize, ToSchema)]
pub struct ReachChange {
    configuration: Name,
    before: Option<Reached>,
    after: Option<Reached>,
    #[serde(skip)]
    widens: bool,
}

/// What a configuration can reach, either before or after the change.
#[derive(PartialEq, Serialize, ToSchema)]
pub struct Reached {
    /// The least trusted zone in reach, fallbacks included.
    zone: TrustZone,
    /// The first 100 providers that are reached only on this side of the change, or whose zone differs on the other
    /// side.
    providers: Vec<Name>,
}

impl Difference for ReachChange {
    fn widens(&self) -> bool {
        self.widens
    }
}

type Zones<'a> = BTreeMap<&'a Name, TrustZone>;

fn zones(providers: &[Arc<Provider>]) -> Zones<'_> {
    providers.iter().map(|provider| (&provider.id, provider.trust_zone)).collect()
}

/// Returns whether some calls could go to a less trusted provider than before. A new provider can take the calls of any
/// earlier one, so this can be true even if the configuration's zone stays the same.
fn goes_further(before: &[Arc<Provider>], after: &[Arc<Provider>]) -> bool {
    let before = zones(before);
    let most_trusted = before.values().min();
    after.iter().any(|provider| Some(&provider.trust_zone) > before.get(&provider.id).or(most_trusted))
}

impl Reached {
    fn of(reach: &Reach, other: Option<&Reach>) -> Self {
        let others = other.map(|other| zones(&other.providers)).unwrap_or_default();
        let own = reach.providers.iter().filter(|provider| others.get(&provider.id) != Some(&provider.trust_zone));
        Self {
            zone: reach.zone,
            providers: own.take(MAX_NAMES_PER_ENTRY).map(|provider| provider.id.clone()).collect(),
        }
    }
}

impl<'a> Sides<'a> {
    pub(super) fn reach(self) -> impl Iterator<Item = ReachChange> + 'a {
        self.configurations().filter_map(move |(id, old, new)| {
            let (was, is) =
                (old.map(|it| self.before.catalogue.reach(it)), new.map(|it| self.after.catalogue.reach(it)));
            let (before, after) = (was.map(|it| Reached::of(it, is)), is.map(|it| Reached::of(it, was)));
            let widens = match old.zip(new) {
                Some((old, new)) => self.reaches_further(old, new),
                None => new.is_some_and(|added| added.active),
            };
            (widens || before != after).then(|| ReachChange { configuration: id.clone(), before, after, widens })
        })
    }

    /// Returns whether the configuration can reach a less trusted provider. Its own providers and each fallback's are
    /// compared with what they were, and a new fallback's with everything that was in reach.
    fn reaches_further(self, old: &Configuration, new: &Configuration) -> bool {
        let (before, after) = (&self.before.catalogue, &self.after.catalogue);
        let earlier = |member: &Configuration| match before.configuration(&member.id) {
            Ok(member) if member.id == old.id || old.fallbacks.contains(&member.id) => {
                &before.direct_reach(member).providers
            }
            _ => &before.reach(old).providers,
        };
        let mut chain = [new].into_iter().chain(after.fallbacks(new));
        after.reach(new).zone > before.reach(old).zone
            || chain.any(|member| goes_further(earlier(member), &after.direct_reach(member).providers))
    }
}
