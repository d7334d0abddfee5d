//! Deleting by age.

mod batches;
mod categories;
mod content;
mod logs;
mod tables;

pub use batches::Change;
pub(super) use batches::{ROWS_A_BATCH, change_in_batches, count_rows, delete_in_batches, some_rows, until_none_left};
pub use categories::{count_held, count_older, delete_older, oldest};
pub use content::{count_older_content, empty_older};
pub(super) use logs::{count_in_log, delete_from_day};
pub use tables::{EXEMPT, Exemption, tables_of};
