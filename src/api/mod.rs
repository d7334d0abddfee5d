//! The HTTP interface: llmgov's own endpoints, the adapters for other systems, and the OpenAPI document.

mod docs;
pub mod http;
mod integrations;
mod monitoring;
pub mod openapi;
mod prelude;
mod registry;
mod router;
mod v1;

pub use docs::documentation;
pub use registry::Routes;
pub use router::routes;
