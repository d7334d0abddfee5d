pub mod connections;
pub mod contract;
pub mod conventions;
pub mod input;
pub mod limits;
