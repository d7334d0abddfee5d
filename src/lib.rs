//! llmgov, a governance service for LLM applications.
//!
//! Imports run one way: `api` and `scheduler` → `service` → `store` → `policy`.

pub mod api;
pub mod app;
pub mod base;
pub mod cli;
pub mod policy;
pub mod scheduler;
pub mod service;
pub mod store;
