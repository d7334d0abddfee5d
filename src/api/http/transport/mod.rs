//! Limits the memory, time and connections that clients can take up.

pub(crate) mod admission;
pub(crate) mod connections;
pub(crate) mod receiving;
pub(crate) mod sending;
