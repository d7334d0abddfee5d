//! Tests of tokens, sign-in and permissions.

pub mod callers;
pub mod permissions;
pub mod sign_in;
pub mod tokens;
