//! Deleting by age.

mod batches;
mod categories;
mod content;
mod logs;
mod pace;
mod tables;

pub use batches::Change;
pub(crate) use batches::{Batches, ROWS_A_BATCH, change_in_batches, count_rows, delete_in_batches, some_rows};
pub use categories::{count_held, count_older, delete_older, oldest};
pub use content::{count_older_content, empty_older};
pub(crate) use logs::{count_in_log, delete_from_day};
pub(crate) use pace::Pace;
pub use tables::{EXEMPT, Exemption, tables_of};
