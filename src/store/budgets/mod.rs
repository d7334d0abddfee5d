//! What budgets count. It is apart from telemetry and its sums, so that no window, switch or fault of
//! theirs changes a budget.
//!
//! Each account has sums in four books: what was used by `quarter` of an hour, since every time zone's
//! midnight falls on one, and by UTC `day`; and what sends have `reserved` and calls have `released`.
//! Calls only append to a backlog. A balance reads it too, so a call counts from its commit on.

mod accounts;
mod balances;
mod charges;
mod reservations;
mod upkeep;

pub(super) use accounts::AS_ARRAY;
pub use accounts::Accounts;
pub use balances::{LedgerEntry, Spent, active_accounts, balances, entries_of, spend};
pub(super) use charges::{CHARGED_TOKENS, RECEIPT, charging};
pub use charges::{is_chargeable, may_have_reserved};
pub use reservations::{Reservation, reserve};
pub use upkeep::{erase, fold, trim, trim_reservations, vacuum_backlog};
