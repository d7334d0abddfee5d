//! What the API reports about the retention of tables.

use serde::Serialize;
use utoipa::ToSchema;

/// A table that no retention category's window applies to.
#[derive(Serialize, ToSchema)]
pub struct Exemption {
    /// The name of the table.
    pub store: &'static str,
    /// Why the table needs no window.
    pub reason: &'static str,
}
