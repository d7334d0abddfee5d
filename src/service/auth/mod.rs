//! Who a caller is, and what they may do.

pub(crate) mod authentication;
pub(crate) mod callers;
pub(crate) mod me;
pub mod sign_in;
pub(crate) mod tokens;
