//! What every layer uses: the reading of input, and types for single values.

pub mod input;
pub mod pseudonym;
pub mod values;
pub mod vocabulary;
