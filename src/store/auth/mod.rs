//! Stores the credentials that authenticate callers.

pub mod tokens;
