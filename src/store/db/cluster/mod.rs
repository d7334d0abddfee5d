//! A private PostgreSQL cluster, which llmgov runs itself when no database URL is given. It listens only on a socket
//! in a directory that nobody else can enter.

mod handle;
mod programs;
mod server;

pub use handle::Cluster;
