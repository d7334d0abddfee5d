//! Limits the memory, time and connections that clients can use.

pub(super) mod body_memory;
pub(super) mod connections;
pub(super) mod receiving;
pub(super) mod sending;
