pub mod docs;
pub mod imports;
pub mod layout;
