//! Purges old rows, and records what the purges did.

pub mod jobs;
pub mod purge;
pub mod windows;
