//! What each account has spent and reserved.

mod balances;
mod cache;
mod lists;
mod state;
mod upkeep;

pub use balances::{Balances, accounts};
pub use state::Budgets;
