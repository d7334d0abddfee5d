//! The two policies that are compared.

use std::sync::Arc;

use imbl::OrdMap;
use itertools::{EitherOrBoth, Itertools};

use crate::{
    base::values::Name,
    policy::{
        Policy,
        catalogue::{Configuration, User},
    },
};

/// The maximum number of names within one entry.
pub const MAX_NAMES_PER_ENTRY: usize = 100;

/// An entry of one of the preview's lists.
pub trait Difference {
    /// Returns whether the change may allow more than before.
    fn widens(&self) -> bool;
}

/// The policy in force and the proposed one.
#[derive(Clone, Copy)]
pub struct Sides<'a> {
    pub before: &'a Policy,
    pub after: &'a Policy,
}

/// A record's id, with what it is on each side.
pub type Pair<'a, T> = (&'a Name, Option<&'a T>, Option<&'a T>);

pub fn paired<'a, T>(
    before: &'a OrdMap<Name, Arc<T>>,
    after: &'a OrdMap<Name, Arc<T>>,
) -> impl Iterator<Item = Pair<'a, T>> {
    before.iter().merge_join_by(after, |a, b| a.0.cmp(b.0)).map(|pair| match pair {
        EitherOrBoth::Both((id, before), (_, after)) => (id, Some(before.as_ref()), Some(after.as_ref())),
        EitherOrBoth::Left((id, before)) => (id, Some(before.as_ref()), None),
        EitherOrBoth::Right((id, after)) => (id, None, Some(after.as_ref())),
    })
}

impl<'a> Sides<'a> {
    pub fn users(self) -> impl Iterator<Item = Pair<'a, User>> {
        paired(&self.before.catalogue.users, &self.after.catalogue.users)
    }

    pub fn configurations(self) -> impl Iterator<Item = Pair<'a, Configuration>> {
        paired(&self.before.catalogue.configurations, &self.after.catalogue.configurations)
    }
}
