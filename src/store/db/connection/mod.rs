//! Connections to Postgres, on which every wait has a timeout.

mod monitored;
mod parameters;
mod passfile;
mod pool;
mod servers;
mod session;
mod target;
mod tls;
mod transaction;
mod url;
mod verifier;

pub use monitored::{Connection, Connector};
pub use pool::{Database, Pooled};
pub use target::Target;
pub(crate) use transaction::{PREFER_HASH_JOINS, PREFER_INDEX_SCANS};
pub use transaction::{Transaction, keep_alive};
