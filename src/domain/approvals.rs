//! The filter for the list of approvals.

use serde::Deserialize;
use utoipa::IntoParams;
use validator::Validate;

use crate::{base::values::Name, policy::approvals::ApprovalStatus};

#[derive(Debug, Clone, Default, Deserialize, IntoParams, Validate)]
#[into_params(parameter_in = Query)]
pub struct ApprovalFilter {
    pub status: Option<ApprovalStatus>,
    /// Lists only the approvals that this person may decide.
    pub approver: Option<Name>,
    pub actor: Option<Name>,
    pub configuration: Option<Name>,
    pub tool: Option<Name>,
    pub run: Option<Name>,
}
