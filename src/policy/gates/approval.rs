//! Must a person approve the call first?

use super::{Gate, Outcome};
use crate::policy::catalogue::{Effect, Tool};

pub(super) fn gate(tool: Option<&Tool>) -> Gate {
    let cause = tool.and_then(|tool| match tool.requires_approval {
        _ if !tool.remote && tool.effect == Effect::Write => {
            Some("The tool writes, so a person must approve each call.")
        }
        Some(true) => Some("The tool has `requiresApproval`, so a person must approve each call."),
        None if tool.remote => {
            Some("The tool is remote, so a person must approve each call unless `requiresApproval` is false.")
        }
        _ => None,
    });
    match cause {
        Some(message) => Gate::new(Outcome::ApprovalRequired, None, message),
        None => Gate::unless(None, "No approval is needed."),
    }
}
