//! Exports and erases a person's data, and places legal holds.

pub(crate) mod encryption;
pub(crate) mod erasure;
pub(crate) mod export;
pub(crate) mod legal_holds;
