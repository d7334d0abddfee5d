//! What all features need of Postgres: connections, SQL, locks, migrations, Citus and the embedded cluster.

pub(crate) mod barrier;
pub mod citus;
pub mod cluster;
pub(crate) mod columns;
pub mod connection;
pub(crate) mod deltas;
pub(crate) mod error;
pub mod locks;
pub mod migrations;
pub mod paging;
pub mod revisions;
pub(crate) mod rows;
pub(crate) mod schema;
pub(crate) mod sql;
pub(crate) mod statement;
pub(crate) mod unnest;
