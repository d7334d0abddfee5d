//! Signs people in: verifies an OpenID provider's access token, and finds out whom it identifies.

mod claims;
mod discovery;
mod error;
mod keys;
mod options;
mod provider;
mod signatures;
mod token_cache;
mod verifier;

pub use claims::Identity;
pub use error::{SignInError, TokenDefect};
pub use options::SignInOptions;
pub use verifier::SignIn;
