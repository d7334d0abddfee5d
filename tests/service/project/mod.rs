//! Tests of the project's own structure and documentation.

pub mod docs;
pub mod imports;
pub mod layout;
