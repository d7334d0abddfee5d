//! A lock barrier, which makes a change to a small table take effect at once for the statements that depend on it.
//!
//! Postgres locks a statement's tables before it takes the statement's snapshot. A statement that enters the barrier
//! has therefore either committed before the change does, or sees the change. The lock modes do not block plain
//! readers, such as a backup.

use super::sql::{Sql, sql};

pub struct LockBarrier {
    pub table: &'static str,
}

impl LockBarrier {
    /// Returns a condition that is always true, and that blocks changes to the table until its transaction ends.
    pub fn enter_condition(&self) -> Sql {
        sql!("NOT EXISTS (SELECT 1 FROM {table} WHERE false FOR SHARE)", table = self.table)
    }

    /// Returns a statement that waits for all transactions that have entered, and blocks others until its own ends.
    pub fn close_statement(&self) -> Sql {
        sql!("LOCK TABLE {table} IN EXCLUSIVE MODE", table = self.table)
    }
}
