pub mod callers;
pub mod permissions;
pub mod sign_in;
pub mod tokens;
