//! The usage that the budgets' ledger reports.

use chrono::{DateTime, Utc};
use serde::Serialize;
use utoipa::ToSchema;

use crate::base::values::{Money, Name};

/// What one actor, group or configuration has spent.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Spent {
    /// The id of the actor, group or configuration.
    pub key: Name,
    pub requests: i64,
    pub tokens: i64,
    pub cost: Money,
    /// The number of calls whose cost is unknown, and is therefore not included in `cost`.
    pub unpriced_calls: i64,
}

/// What one person used in a quarter of an hour.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct LedgerEntry {
    /// The start of the quarter of an hour.
    pub from: DateTime<Utc>,
    pub requests: i64,
    pub tokens: i64,
    pub cost: Money,
    /// The number of calls whose cost is unknown, and is therefore not included in `cost`.
    pub unpriced_calls: i64,
}
