//! Sums by hour, day and week, so that a report does not slow down as rows grow.
//!
//! The statement that inserts or deletes a log's rows also notes them in a backlog, and a fold moves
//! the backlog into the sums, many commits' worth at a time. A report reads both, so it is exact
//! whether or not folding keeps up.

mod fold;
mod histogram;
mod last_seen;
mod pairs;
mod report;
mod rollup;
mod span;

pub use fold::ROWS_A_FOLD;
pub use histogram::{BUCKET_OF_LATENCY, Histogram};
pub use rollup::{Dimension, Extra, Rollup};
pub use span::{Range, Span, bounds};
