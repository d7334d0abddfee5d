//! Runs the purge jobs, and shows their state.

pub mod jobs;
pub(crate) mod purge;
