//! The records that the API takes and returns, and that the store keeps. Nothing here knows how they are stored.

pub mod auth;
pub mod catalogue;
pub mod content;
pub mod decisions;
pub mod paging;
pub mod record;
pub mod telemetry;
