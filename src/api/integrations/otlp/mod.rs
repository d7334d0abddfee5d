//! Turns OpenTelemetry traces into call reports.

mod call;
mod dialects;
mod export;
mod json;
mod protobuf;
mod span;
mod traces;

pub use traces::export_traces;
