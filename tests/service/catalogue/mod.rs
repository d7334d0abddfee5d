//! Tests of editing the catalogue and previewing changes.

pub mod edits;
pub mod preview;
pub mod widening;
