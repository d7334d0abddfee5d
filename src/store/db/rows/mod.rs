//! Maps the domain's types to the rows of tables.

mod filter;
mod mapping;
pub mod stored_json;

pub(crate) use filter::filter;
pub use filter::{Filter, Term};
pub use mapping::BatchRow;
pub(crate) use mapping::row;
