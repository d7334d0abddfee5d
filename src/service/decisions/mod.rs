//! Simulations and live decisions. Both take the same steps:
//!
//! 1. A question says which facts it needs. With none, the snapshot alone answers it.
//! 2. The facts are loaded: under locks if the decision will change them, and otherwise without.
//! 3. The gates decide without any I/O, which gives the answer and its effects.
//! 4. A live decision commits the effects before it answers. A simulation drops them.

mod access;
mod batcher;
mod batches;
mod effects;
mod facts;
mod gateway;
mod matrix;
mod send;
mod state;
mod tool_call;

pub use access::AccessQuestion;
pub use effects::Mode;
pub use send::SendAnswer;
pub use state::Decisions;
pub use tool_call::{DEFAULT_APPROVAL_LIFETIME, Judged, Purpose};
