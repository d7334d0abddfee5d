//! TEMPORARY: the former home of [`StoredContent`].

pub use crate::domain::content::StoredContent; // TEMPORARY
