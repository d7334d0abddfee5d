//! Opens the private cluster in a data directory. The first process to lock the directory runs the server.

use std::{
    fs::{self, File, TryLockError},
    path::{Path, PathBuf},
    sync::{Arc, Weak},
    time::Duration,
};

use anyhow::{Context, ensure};
use nix::unistd::Uid;
use sha2::{Digest, Sha256};

use super::server::{SOCKET, Server, USER};
use crate::store::db::connection::Target;

const MAX_SOCKET_PATH_BYTES: usize = 100;

/// A handle to the private cluster. Dropping it stops the server, if this process runs it.
pub struct Cluster {
    pub directory: PathBuf,
    socket_directory: PathBuf,
    server: Option<Arc<Server>>,
}

impl Cluster {
    pub fn default_directory() -> anyhow::Result<PathBuf> {
        // The user that Postgres runs as cannot enter root's home directory.
        let parent = if Uid::effective().is_root() { Some("/var/lib".into()) } else { dirs::data_dir() };
        Ok(parent.context("there is no home directory; pass --data-dir")?.join("llmgov"))
    }

    /// Runs the cluster in `directory` for a server, creating it if there is none.
    pub fn serve(directory: &Path) -> anyhow::Result<Self> {
        fs::create_dir_all(directory).with_context(|| format!("cannot create {}", directory.display()))?;
        let cluster = Self::open(directory)?;
        let server =
            cluster.server.as_ref().with_context(|| format!("another llmgov is using {}", directory.display()))?;
        let watched = Arc::downgrade(server);
        std::thread::spawn(move || supervise(&watched));
        Ok(cluster)
    }

    /// Connects to the running cluster, or runs it until the handle is dropped. It never creates a cluster.
    pub fn open_existing(directory: &Path) -> anyhow::Result<Self> {
        ensure!(
            directory.join("postgres").exists(),
            "there is no database in {}; run `llmgov serve` first, or pass --data-dir or --database-url",
            directory.display()
        );
        Self::open(directory)
    }

    fn open(directory: &Path) -> anyhow::Result<Self> {
        let directory = directory.canonicalize()?;
        let socket_directory = socket_directory(&directory);
        let lock =
            File::create(directory.join("lock")).with_context(|| format!("cannot write to {}", directory.display()))?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => return Ok(Self { directory, socket_directory, server: None }),
            locked => locked?,
        }
        let server = Server::start(&directory, socket_directory.clone(), lock)?;
        Ok(Self { directory, socket_directory, server: Some(Arc::new(server)) })
    }

    pub fn target(&self) -> anyhow::Result<Target> {
        Target::from_socket(&self.socket_directory, USER)
    }

    /// Returns a URL that `psql` and `pg_dump` accept.
    pub fn url(&self) -> String {
        let host = self.socket_directory.to_string_lossy();
        let escaped = percent_encoding::utf8_percent_encode(&host, percent_encoding::NON_ALPHANUMERIC).to_string();
        format!(
            "postgres://{USER}@/postgres?host={}",
            escaped.replace("%2F", "/").replace("%2D", "-").replace("%2E", ".")
        )
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        let Some(server) = &self.server else { return };
        if let Err(error) = server.stop() {
            tracing::warn!("the private database did not stop: {error:#}");
        }
    }
}

/// Returns the directory for the socket. It is in `/tmp` if a path inside `directory` would be too long for a socket.
fn socket_directory(directory: &Path) -> PathBuf {
    let beside = directory.join("socket");
    if beside.join(SOCKET).as_os_str().len() <= MAX_SOCKET_PATH_BYTES {
        return beside;
    }
    format!("/tmp/llmgov-{}", hex::encode(&Sha256::digest(directory.as_os_str().as_encoded_bytes())[..8])).into()
}

/// Restarts the server whenever it is down, until the cluster is dropped.
fn supervise(server: &Weak<Server>) {
    while let Some(running) = server.upgrade() {
        if let Err(error) = running.keep_running() {
            tracing::error!("the private database is down: {error:#}");
        }
        drop(running);
        std::thread::sleep(Duration::from_secs(1));
    }
}
