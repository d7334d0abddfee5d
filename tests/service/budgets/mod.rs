pub mod limits;
pub mod reservations;
