//! What every layer uses: the reading of input, and types for single values.

pub mod clock;
pub mod input;
pub mod values;
pub mod vocabulary;
