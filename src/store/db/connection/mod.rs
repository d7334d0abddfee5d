//! Connections to Postgres, on which no wait is without end.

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
mod watched;

pub use pool::{Database, Pooled};
pub use target::Target;
pub(crate) use transaction::{BY_HASH, BY_INDEX};
pub use transaction::{Transaction, keep_alive};
pub use watched::{Connection, Connector};
