//! Calls as other systems report them, and their prices. `tests/clients` runs the real clients.

mod litellm_logs;
mod once;
mod otlp;
mod payloads;
mod price_import;
mod prices;
