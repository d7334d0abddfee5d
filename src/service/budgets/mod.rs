//! What each account has spent and reserved.

pub(crate) mod balances;
pub(crate) mod cache;
pub(crate) mod upkeep;
