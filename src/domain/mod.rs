//! The records that the API takes and returns, and that the store keeps. Nothing here knows how they are stored.

pub mod approvals;
pub mod audit;
pub mod auth;
pub mod budgets;
pub mod catalogue;
pub mod content;
pub mod decisions;
pub mod jobs;
pub mod legal_holds;
pub mod paging;
pub mod people;
pub mod record;
pub mod retention;
pub mod telemetry;
