//! One person's data. Export, erasure and its dry run all work from the same personal-data locations.

mod erasure;
mod export;
mod locations;

pub use erasure::{count, erase, is_held, unless_held};
pub use export::{MentionKey, Share, mentions, shares};
pub use locations::tables;

pub use crate::store::tables::Record;
