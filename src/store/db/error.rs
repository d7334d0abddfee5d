//! What can go wrong with the database, and whose fault it is.

use diesel::result::{DatabaseErrorKind, Error};

pub type Result<T, E = StoreError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("no database connection: {0}")]
    Unreachable(String),
    #[error("{0}")]
    Query(#[from] Error),
    #[error("{0}")]
    Busy(&'static str),
    #[error("the database holds what this version of llmgov cannot read: {0}")]
    Unreadable(String),
    #[error("the database has format {found}, and this llmgov knows formats up to {known}; run a newer llmgov")]
    NewerFormat { found: i64, known: i64 },
    #[error("it has content under the key {0}, which LLMGOV_CONTENT_KEYS lacks")]
    MissingKey(String),
    #[error("{0} does not decrypt, so it was changed or moved in the database")]
    Undecryptable(String),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Blame {
    /// Other work was in the way. Trying again will do.
    Conflict,
    /// The database is away, full or read-only.
    Outage,
    /// Trying again will not help.
    Ours,
}

impl StoreError {
    fn state(&self) -> Option<String> {
        let Self::Query(Error::DatabaseError(_, details)) = self else { return None };
        details.sqlstate().map(|state| state.to_string())
    }

    pub fn blame(&self) -> Blame {
        match (self, self.state().as_deref()) {
            (Self::Busy(_), _) | (_, Some("55P03" | "40P01" | "40001")) => Blame::Conflict,
            (Self::Unreachable(_) | Self::NewerFormat { .. }, _) | (_, Some("25006" | "25P03")) => Blame::Outage,
            // Citus has no other code for a worker that goes away in the middle of a statement.
            (Self::MissingKey(_), _) | (_, Some("XX000")) => Blame::Outage,
            // Connections, resources, an operator's intervention, and the system beneath Postgres.
            (_, Some(state)) if ["08", "53", "57", "58"].contains(&&state[..2]) => Blame::Outage,
            (Self::Query(Error::DatabaseError(DatabaseErrorKind::UnableToSendCommand, _)), _) => Blame::Outage,
            _ => Blame::Ours,
        }
    }

    /// The logs have no check constraint but their partitions' bounds.
    pub fn is_missing_partition(&self) -> bool {
        self.state().is_some_and(|state| state == "23514")
    }

    /// Citus loses the code of an error while it copies rows to a worker.
    pub fn may_be_duplicate(&self) -> bool {
        self.state().is_some_and(|state| state == "23505" || state == "XX000")
    }

    pub fn is_disk_full(&self) -> bool {
        self.state().is_some_and(|state| state == "53100")
    }
}
