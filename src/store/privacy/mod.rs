//! Erasure, export, legal holds and encryption at rest.

pub mod encryption;
pub(crate) mod held;
pub mod legal_holds;
pub(crate) mod ownership;
pub mod people;
pub mod pseudonyms;
