//! What the features share to do their work: group commit, the CPU pool, background tasks and metrics.

pub(crate) mod background;
pub(crate) mod cpu_pool;
pub(crate) mod group_commit;
pub mod metrics;
pub mod outbound;
