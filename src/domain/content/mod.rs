//! The records that can contain content, such as prompts and answers.

pub mod conversations;
pub mod evaluations;
pub mod run_events;
pub mod runs;
pub mod skill_audit;
mod stored;

pub use stored::StoredContent;
