//! llmgov, a governance service for LLM applications.
//!
//! Imports run one way: `cli` → `api` and `scheduler` → `service` → `store` → `domain` → `policy` → `base`.

pub mod api;
pub mod app;
pub mod base;
pub mod cli;
pub mod domain;
pub mod policy;
pub mod scheduler;
pub mod service;
pub mod store;
