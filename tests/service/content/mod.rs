pub mod appends;
pub mod runs;
pub mod writes;
