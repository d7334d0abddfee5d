pub mod edits;
pub mod preview;
pub mod widening;
