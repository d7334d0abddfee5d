//! Content at rest: AES-256-GCM, bound to its row, if there is a key, and otherwise plain JSON.

mod columns;
mod keyring;
mod registry;
mod rotation;
mod stored_content;

pub(crate) use columns::{ANSWERS, ARGUMENTS, EVALUATIONS, MESSAGES, RESUME_STATES, RUN_EVENTS, SKILL_AUDIT};
pub use columns::{CONTENT_COLUMNS, ContentColumn};
pub use keyring::{CONTENT_KEYS, Keyring};
pub use registry::{Sealer, needed_keys};
pub use rotation::{Progress, Rotation};
pub use stored_content::StoredContent;
