//! The records that the API takes and returns, and that the store keeps. Nothing here knows how they are stored.

pub mod approvals;
pub mod audit;
pub mod budgets;
pub mod jobs;
pub mod legal_holds;
pub mod people;
pub mod retention;
