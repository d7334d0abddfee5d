//! Edits the catalogue, and keeps each replica in step with it.

pub(crate) mod edits;
pub(crate) mod follower;
pub(crate) mod preview;
pub(crate) mod signals;
