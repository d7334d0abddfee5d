//! The policy in force: the settings, the catalogue and the routing signals.

use std::sync::Arc;

use super::{catalogue::Catalogue, routing::Signals, settings::Settings};

/// Everything that a decision reads apart from its question and facts. Cloning is cheap, so a changed copy can be
/// compared with the original.
#[derive(Clone)]
pub struct Policy {
    pub settings: Arc<Settings>,
    pub catalogue: Arc<Catalogue>,
    pub signals: Arc<Signals>,
}
