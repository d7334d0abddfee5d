//! Takes in model calls and governance events, and reports on them.

pub mod calls;
pub mod deduplication;
pub(crate) mod events;
pub mod reports;
pub(crate) mod writer;
