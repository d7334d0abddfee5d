//! Tests of stored runs and conversations.

pub mod appends;
pub mod runs;
pub mod writes;
