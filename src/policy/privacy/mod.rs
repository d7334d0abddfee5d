//! What may be stored. Content arrives as [`Content`], which no store accepts, and only a
//! [`Filter`] turns it into the [`Filtered`] that they do.

mod assignments;
mod extents;
mod filter;
mod levels;
mod lookalikes;
mod mask_json;
mod redact;
mod secret_names;

pub use filter::{Content, Filter, Filtered};
pub use levels::{AppliedLevel, LevelInForce, Levels, PrivacyLevels, Treatment};
pub use redact::mask;
