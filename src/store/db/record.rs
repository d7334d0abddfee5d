//! TEMPORARY: the former home of [`crate::domain::record`].

pub(crate) use crate::domain::record::reported; // TEMPORARY
pub use crate::domain::record::{OccurredAt, RecordId, Reported, StoredJson, now}; // TEMPORARY
