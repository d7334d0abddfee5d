//! Tests of connecting to the database, upgrading it, and surviving its failures.

pub mod database_urls;
pub mod faults;
pub mod stalls;
pub mod startup;
pub mod tables;
pub mod upgrade;
