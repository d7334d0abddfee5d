//! Tests of privacy levels, redaction, encryption, erasure and legal holds.

pub mod encryption;
pub mod erasure;
pub mod legal_holds;
pub mod levels;
pub mod redactor;
