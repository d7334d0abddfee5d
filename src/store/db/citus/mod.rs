//! Support for Citus, which spreads the tables that grow over the workers of a cluster.

mod distribution;
mod status;

pub(crate) use distribution::distribute;
pub use distribution::reach_all_rows;
pub(crate) use status::CitusStatus;
