//! The logic of every decision that llmgov makes. It is pure, with no async, I/O, clock, web framework or database.

pub mod approvals;
pub mod budgets;
pub mod callers;
pub mod catalogue;
pub mod cel_value;
pub mod complexity;
pub mod deduplication;
pub mod gates;
pub mod jobs;
pub mod preview;
pub mod prices;
pub mod privacy;
pub mod remedies;
pub mod retention;
pub mod routing;
pub mod rules;
pub mod schedule;
pub mod settings;
pub mod spellings;
pub mod spending;
pub mod transcript;

use std::sync::Arc;

use crate::base::values::Name;
use catalogue::{Catalogue, Kind};
use routing::Signals;
use settings::Settings;

/// Everything that a decision reads apart from its question and facts. Cloning is cheap, so a changed copy can be
/// compared with the original.
#[derive(Clone)]
pub struct Policy {
    pub settings: Arc<Settings>,
    pub catalogue: Arc<Catalogue>,
    pub signals: Arc<Signals>,
}

#[derive(Debug, thiserror::Error)]
#[error("The catalogue has no `{id}` among its {kind}.")]
pub struct UnknownRecord {
    pub kind: Kind,
    pub id: Name,
}
