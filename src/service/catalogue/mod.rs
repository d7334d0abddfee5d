//! Edits the catalogue, previews changes, and keeps each replica in step with the database.

mod edits;
mod follower;
mod preview;
mod signals;
mod snapshot;

pub use edits::{CatalogueEditor, EditOptions, EditOutcome};
pub use follower::Follower;
pub use preview::Previews;
pub use signals::RoutingSignals;
pub use snapshot::Snapshot;
