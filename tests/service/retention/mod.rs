//! Tests of retention windows and purges.

pub mod content_window;
pub mod jobs;
pub mod purges;
