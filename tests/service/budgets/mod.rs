//! Tests of budgets and their ledger.

pub mod limits;
pub mod reservations;
