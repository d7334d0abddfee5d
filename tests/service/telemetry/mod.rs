//! Tests of reported calls, and of the lists and summaries over them.

pub mod calls;
pub mod lists;
pub mod reported;
