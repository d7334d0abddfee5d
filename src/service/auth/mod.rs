//! Who a caller is, and what they may do.

mod authentication;
mod callers;
mod me;
pub mod sign_in;
mod tokens;

pub use authentication::{ADMIN_TOKEN, Authenticator};
pub use callers::{Caller, CallerKind, Denied, Owner};
pub use me::Me;
pub use tokens::NewToken;
