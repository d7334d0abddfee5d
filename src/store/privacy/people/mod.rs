//! One person's data. Export, erasure and its dry run all work from the list in `places`.

mod erasing;
mod place;
mod places;
mod reading;

pub use erasing::{count, erase, is_held, unless_held};
pub use place::{Erased, Record};
pub use places::tables;
pub use reading::{Mention, MentionKey, Share, mentions, shares};
