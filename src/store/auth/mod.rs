//! What authenticates a caller.

pub mod tokens;
