//! Tests of rules, their conditions, and the transcripts that they read.

pub mod api;
pub mod condition_properties;
pub mod conditions;
pub mod transcripts;
