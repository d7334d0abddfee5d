//! Compiles and evaluates conditions. The `cel` crate only parses them, because its interpreter has binary floating
//! point numbers and takes values of different types to be unequal.

mod checks;
mod compile;
mod evaluate;
mod pattern;
mod program;
mod re2;
mod syntax;

pub use compile::compile;
pub use evaluate::evaluate;
pub use program::{Mention, Named, Program};
pub use syntax::ConditionError;
