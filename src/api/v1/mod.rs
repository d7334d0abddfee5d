//! The endpoints under `/v1`, with a file for each resource.

pub(crate) mod actors;
pub(crate) mod approvals;
pub(crate) mod audit;
pub(crate) mod budgets;
pub(crate) mod catalogue;
pub(crate) mod conversations;
pub(crate) mod decisions;
pub(crate) mod evaluations;
pub(crate) mod governance;
pub(crate) mod jobs;
pub(crate) mod legal_holds;
pub(crate) mod me;
pub(crate) mod policy;
pub(crate) mod records;
pub(crate) mod routing;
pub(crate) mod runs;
pub(crate) mod simulations;
pub(crate) mod skill_audit;
pub(crate) mod telemetry;
pub(crate) mod tokens;
