//! What every table has to declare.

use super::{erasure::Erasure, holds::HoldCoverage, retention::Retention};
use crate::{
    policy::retention::Category,
    store::{db::sql::Sql, privacy::encryption::ContentColumn},
};

/// How llmgov treats one table. No field has a default, so none of these questions can be forgotten.
pub struct Declaration {
    pub retention: Retention,
    pub legal_hold: HoldCoverage,
    pub erasure: Erasure,
    /// The columns with content, which are encrypted at rest and emptied by `privacy.contentDays`.
    pub content: Vec<ContentDeclaration>,
    pub sharding: Sharding,
}

/// A column with content, and when that content expires.
pub struct ContentDeclaration {
    pub column: &'static ContentColumn,
    /// The categories whose purges empty the column, each with the condition that the content is older than `$1`.
    pub expiry: Vec<(Category, Sql)>,
}

impl ContentDeclaration {
    /// Declares content whose age counts from its row's `occurred_at`.
    pub fn by_age(column: &'static ContentColumn, category: Category) -> Self {
        Self { column, expiry: vec![(category, "occurred_at < $1".into())] }
    }
}

/// Where a table lives in a Citus cluster. `column` is the distribution column, which picks a row's worker.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Sharding {
    /// The table stays on the coordinator, where one snapshot covers all such tables.
    Coordinator,
    /// The table starts a colocation group of its own.
    OwnGroup { column: &'static str },
    /// The table is colocated with `runs`, so `column` must be text.
    WithRuns { column: &'static str },
    /// The table is colocated with `runs`, and is distributed in the same transaction as its parent.
    WithParent { parent: &'static str, column: &'static str },
}
