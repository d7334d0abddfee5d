//! The gates themselves, one in each file.

pub(super) mod access;
pub(super) mod approval;
pub(super) mod budget;
pub(super) mod context;
pub(super) mod routing;
pub(super) mod rules;
pub(super) mod tool;
