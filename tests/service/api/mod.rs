//! Tests of what all endpoints have in common.

pub mod connections;
pub mod contract;
pub mod conventions;
pub mod input;
pub mod limits;
