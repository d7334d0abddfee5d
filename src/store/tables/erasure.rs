//! What is said about each place that names a person. In all its SQL, `$1` is that person.

use serde::Serialize;
use utoipa::ToSchema;

use crate::store::{privacy::held::Held, retention::purge::Change, telemetry::rollups::Rollup};

/// Whole runs and conversations count once each, whatever they held.
#[derive(Default, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Erased {
    pub(super) conversation: i64,
    /// In conversations that others take part in.
    pub(super) message: i64,
    /// Runs that have ended.
    pub(super) agent_run: i64,
    /// The other runs, and the approvals that they asked for.
    pub(super) approval: i64,
    /// In others' runs. These stay, without name and content.
    pub(super) run_event: i64,
    /// Entries of trails. Those in others' trails stay, under a pseudonym.
    pub(super) run_decision: i64,
    pub(super) telemetry: i64,
    pub(super) governance: i64,
    pub(super) skill_audit: i64,
    pub(super) ledger: i64,
    pub(super) user: i64,
    pub(super) catalogue_history: i64,
    /// The export's `mentions`.
    pub(super) mention: i64,
}

impl Erased {
    /// Counts the user record, but not the entries in the history and the audit log that its removal has just made.
    pub fn with_removed_user(self) -> Self {
        let (catalogue_history, mention) = ((self.catalogue_history - 1).max(0), (self.mention - 1).max(0));
        Self { user: 1, catalogue_history, mention, ..self }
    }
}

pub struct Place {
    pub table: &'static str,
    /// The condition that the person's rows meet, and no longer meet after their erasure.
    pub theirs: String,
    pub taking: Taking,
    pub shown: Shown,
    pub tally: fn(&mut Erased) -> Option<&mut i64>,
}

pub enum Taking {
    Rows(Change),
    /// The rows change in one statement with their parent, which every writer of them locks and updates.
    Within {
        parent: Parent,
        rows: Change,
    },
    Log(&'static Rollup),
    Ledger,
    /// By an edit of the catalogue, which the service makes.
    UserRecord,
}

pub struct Parent {
    pub table: &'static str,
    pub key: &'static str,
    /// The rows' column that has the parent's key.
    pub reference: &'static str,
    /// Which of a due parent's rows change. It must not go by the parent, which on Citus has changed by then.
    pub children: &'static str,
    pub change: Change,
}

/// A kind of record that can be a person's wholly or in part.
#[derive(Clone, Copy, PartialEq)]
pub enum Record {
    Conversation,
    Run,
    Trail,
    Approval,
}

/// How the export has the rows.
pub enum Shown {
    /// In a list of their own, as the API gives them elsewhere.
    Listed,
    /// With the record whose id is in this column.
    Whole(Record, &'static str),
    Part(Record, &'static str),
    /// Without whatever names other people. Each field is SQL.
    Mention {
        role: &'static str,
        id: &'static str,
        time: &'static str,
        detail: &'static str,
    },
    /// They only repeat what another place has, or that the export was made.
    Not,
}

impl Place {
    /// A held person's rows all stay, and so do those that other holds cover.
    pub fn held(&self) -> Held {
        Held::person().or(match self.taking {
            Taking::Rows(Change::Set(_)) => Held::row_of(self.table),
            _ => Held::deletion_from(self.table),
        })
    }
}
