//! What live decisions leave behind for later ones.

pub mod gateway;
pub mod trails;
