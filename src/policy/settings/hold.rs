//! The hold: what is remembered of a key counts while the key is lost, if it is safer than the fallback.
//! Gates and sinks remember the key's last good value, and retention the window of its last purge.

use std::{cmp::Reverse, collections::BTreeMap};

use crate::base::vocabulary::{Enforcement, PrivacyLevel, TrustLevel};

/// What the sources say about one key.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Configured<T> {
    Missing,
    Valid(T),
    Broken,
    /// Only the file could say, and it cannot be read.
    Unreadable,
}

impl<T> Configured<T> {
    pub fn or(self, default: T) -> T {
        match self {
            Self::Valid(value) => value,
            _ => default,
        }
    }
}

/// A value that has a side on which an accident does less harm.
pub trait Safety: Copy {
    fn safety(self) -> impl Ord;

    fn is_safer_than(self, other: Self) -> bool {
        self.safety() > other.safety()
    }

    /// This remembered value, if it must be kept in place of `fallback`.
    fn held_over(self, fallback: Self) -> Option<Self> {
        self.is_safer_than(fallback).then_some(self)
    }
}

impl Safety for PrivacyLevel {
    fn safety(self) -> impl Ord {
        Reverse(self)
    }
}

impl Safety for Enforcement {
    fn safety(self) -> impl Ord {
        self == Self::Enforce
    }
}

impl Safety for TrustLevel {
    fn safety(self) -> impl Ord {
        self
    }
}

/// A switch that makes something be stored.
impl Safety for bool {
    fn safety(self) -> impl Ord {
        !self
    }
}

/// Values in the words of the settings file, by key.
pub type Values = BTreeMap<String, String>;
