//! The stores that hold content. A write finds the level in force, and filters before anything reaches
//! the database. A read checks whose the record is, and is audited unless it is the caller's own.

mod appends;
mod conversations;
mod filtering;
mod findings;
mod messages;
mod queues;
mod run_events;
mod run_reads;
mod run_write;
mod runs;

pub(super) use appends::Appends;
pub use filtering::IngestedContent;
pub(super) use filtering::filtered;
pub use run_reads::{Run, RunSummary};
pub use runs::{NewRun, RunPatch, RunReceipt};
