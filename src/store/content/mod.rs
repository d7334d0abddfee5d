//! Stores the records that have content, which it accepts only as [`Filtered`](crate::policy::privacy::Filtered).

pub mod conversations;
pub mod evaluations;
mod filtered_record;
pub mod run_events;
pub mod runs;
pub mod skill_audit;

pub use filtered_record::FilteredRecord;
