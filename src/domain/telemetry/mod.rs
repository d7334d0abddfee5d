//! Model calls, governance events, and the reports that sum them up.

pub mod calls;
pub mod events;
pub mod reports;
