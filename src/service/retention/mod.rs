//! Runs the purge jobs, and shows their state.

mod categories;
mod jobs;
mod purge;
mod state;

pub use jobs::{JobOverview, RetentionReadout};
pub use purge::PurgeRequest;
pub use state::Jobs;
