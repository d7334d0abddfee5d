//! Exports and erases a person's data, places legal holds, and checks the encryption keys.

mod encryption;
mod erasure;
mod export;
mod legal_holds;

pub use encryption::Encryption;
pub use erasure::Erasures;
pub use export::{Export, Exports};
pub use legal_holds::{LegalHolds, NewLegalHold};
