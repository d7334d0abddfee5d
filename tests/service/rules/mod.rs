pub mod api;
pub mod condition_properties;
pub mod conditions;
pub mod transcripts;
