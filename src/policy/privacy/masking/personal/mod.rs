//! Finds the personal data that has a checkable form.

mod cards;
mod context;
mod ibans;
mod names;
mod numbers;
mod phones;
mod social_security;

pub use names::is_personal_key;
pub use numbers::personal_numbers;
