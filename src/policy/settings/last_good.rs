//! Last good values. While a key is broken, misspelt or unreadable, its last good value stays in force if that is safer
//! than the default. For a retention key, the last good value is the window of the last purge.

use std::{cmp::Reverse, collections::BTreeMap};

use crate::base::vocabulary::{Enforcement, PrivacyLevel, TrustLevel};

/// What the sources say about one key.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Configured<T> {
    Missing,
    Valid(T),
    Broken,
    /// The key could only be in the settings file, and the file cannot be read.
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

/// A value with a safer direction, in which a configuration mistake does less harm.
pub trait Safety: Copy {
    /// Returns a key that is greater for a safer value.
    fn safety(self) -> impl Ord;

    fn is_safer_than(self, other: Self) -> bool {
        self.safety() > other.safety()
    }

    /// Returns this last good value if it must be kept in place of `fallback`.
    fn if_safer_than(self, fallback: Self) -> Option<Self> {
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

/// Every boolean setting switches on the storing of something, so off is safer.
impl Safety for bool {
    fn safety(self) -> impl Ord {
        !self
    }
}

/// Values by key, written as they would be in the settings file.
pub type Values = BTreeMap<String, String>;
