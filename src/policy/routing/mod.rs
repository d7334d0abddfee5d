//! Chooses the model that serves a call, and explains the choice.

mod eligibility;
mod explanation;
mod ranking;
mod selection;
mod signals;

pub use super::catalogue::RefusalReason;
pub use eligibility::{Demand, NoModel};
pub use explanation::Explanation;
pub use selection::RoutingSummary;
pub use signals::{HEALTH_WINDOW, HealthInputs, Signal, Signals};
