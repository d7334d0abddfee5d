//! Simulations and live decisions. They are one path:
//!
//! 1. A question says which facts it needs. With none, the snapshot alone answers it.
//! 2. The facts are loaded: under locks if the decision will change them, else plainly.
//! 3. The gates decide, purely, and that gives the answer and its effects.
//! 4. A live decision commits the effects before it answers. A simulation drops them.

mod access;
mod batcher;
mod effects;
mod facts;
pub(crate) mod gateway;
mod matrix;
mod send;
mod tool_call;
mod tool_calls;

pub use access::AccessQuestion;
pub(super) use batcher::Docket;
pub use effects::Mode;
pub use send::SendAnswer;
pub use tool_call::{Judged, Purpose, USUAL_LIFETIME};
