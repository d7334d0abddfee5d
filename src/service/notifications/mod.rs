//! Tells people about approvals, budgets and failed jobs through a webhook.

pub(crate) mod messages;
pub(crate) mod webhook;
