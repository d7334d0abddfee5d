//! Stores the two logs, of model calls and of governance events, and the rollups that sum them.

pub mod calls;
pub mod deduplication;
pub mod event_counts;
pub mod events;
pub mod log;
pub mod partitions;
pub mod retraction;
pub mod rollups;
pub mod signals;
pub mod summaries;
