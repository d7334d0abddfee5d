//! Makes a change to a small table binding at once for the statements that go by it.
//!
//! Postgres locks a statement's tables before it takes the snapshot. So a statement that passes the fence has either
//! committed before the change does, or sees it. The lock modes leave plain readers, such as a backup, alone.

pub struct Fence(pub &'static str);

impl Fence {
    /// A condition that is always true. The transaction that has it keeps changes out until it ends.
    pub fn passed(&self) -> String {
        format!("NOT EXISTS (SELECT 1 FROM {} WHERE false FOR SHARE)", self.0)
    }

    /// A statement that waits for all who have passed, and stops others until its transaction ends.
    pub fn closed(&self) -> String {
        format!("LOCK TABLE {} IN EXCLUSIVE MODE", self.0)
    }
}
