//! The parameters and totals of the reports on calls and governance events.

use serde::Serialize;
use utoipa::ToSchema;

use crate::base::vocabulary::vocabulary;

vocabulary! {
    /// What a summary of calls is grouped by. Days and hours are in UTC. Provider and model are the requested ones.
    GroupBy { Day, Hour, Provider, Model, Configuration, Shape }
}

/// The totals over all pages.
#[derive(Clone, Copy, Default, Serialize, ToSchema)]
pub struct EventTotals {
    /// The number of items on all pages together.
    pub items: i64,
    pub enforced: i64,
    pub observed: i64,
}
