//! Finds addresses, links and whole values in free text.

mod addresses;
mod characters;
mod hosts;
mod links;
mod markup;
mod whole;

pub use addresses::hosts_in;
pub use hosts::{is_within, normalized_host};
pub use links::find_links;
pub use whole::Needle;
