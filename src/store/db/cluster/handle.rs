//! A private PostgreSQL cluster, for when no database URL is given. It listens only on a socket
//! in a directory that nobody else can enter.

mod programs;

use std::{
    fs::{self, DirBuilder, File, OpenOptions, TryLockError},
    os::unix::{
        fs::{DirBuilderExt, MetadataExt},
        net::UnixStream,
    },
    path::{Path, PathBuf},
    process::Child,
    sync::{Arc, Mutex, PoisonError, Weak},
    time::{Duration, Instant},
};

use anyhow::{Context, bail, ensure};
use nix::unistd::Uid;
use sha2::{Digest, Sha256};

use super::connection::Target;
use programs::{Programs, run};

const USER: &str = "llmgov";
const SOCKET: &str = ".s.PGSQL.5432";
const LONGEST_SOCKET_PATH: usize = 100;
const LONGEST_START: Duration = Duration::from_secs(300);
/// Written once into the cluster's own configuration, where an operator can change them.
const TUNING: &str = "\n# llmgov\nshared_buffers = 256MB\nmax_wal_size = 4GB\nmax_connections = 200\n\
    max_locks_per_transaction = 256\nrandom_page_cost = 1.1\njit = off\n";

/// Stops the cluster when dropped, if this process runs it.
pub struct Cluster {
    pub directory: PathBuf,
    socket_directory: PathBuf,
    server: Option<Arc<Server>>,
}

struct Server {
    programs: Programs,
    data: PathBuf,
    socket_directory: PathBuf,
    process: Mutex<Process>,
    _lock: File,
}

#[derive(Default)]
struct Process {
    /// `None` for a server that a killed llmgov left running.
    child: Option<Child>,
    is_stopped: bool,
}

impl Cluster {
    pub fn default_directory() -> anyhow::Result<PathBuf> {
        // Root's home is closed to the user that Postgres runs as.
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

    /// Joins the running cluster, or starts it for the time being. Never creates one.
    pub fn visit(directory: &Path) -> anyhow::Result<Self> {
        ensure!(
            directory.join("postgres").exists(),
            "there is no database in {}; run `llmgov serve` first, or pass --data-dir or --database-url",
            directory.display()
        );
        Self::open(directory)
    }

    fn open(directory: &Path) -> anyhow::Result<Self> {
        let directory = directory.canonicalize()?;
        let (data, socket_directory) = (directory.join("postgres"), socket_directory(&directory));
        let lock =
            File::create(directory.join("lock")).with_context(|| format!("cannot write to {}", directory.display()))?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => return Ok(Self { directory, socket_directory, server: None }),
            locked => locked?,
        }
        let version = fs::read_to_string(data.join("PG_VERSION")).ok().and_then(|version| version.trim().parse().ok());
        let programs = Programs::find(version)?;
        let server = Server {
            programs,
            data,
            socket_directory: socket_directory.clone(),
            process: Mutex::default(),
            _lock: lock,
        };
        server.check_reachable(&directory)?;
        if !server.data.exists() {
            server.create()?;
        }
        server.keep_running()?;
        Ok(Self { directory, socket_directory, server: Some(Arc::new(server)) })
    }

    pub fn target(&self) -> anyhow::Result<Target> {
        Target::from_socket(&self.socket_directory, USER)
    }

    /// For `psql` and `pg_dump`.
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
        let mut process = server.process.lock().unwrap_or_else(PoisonError::into_inner);
        process.is_stopped = true;
        match run(server.programs.command("pg_ctl").args(["stop", "--mode=fast", "-D"]).arg(&server.data)) {
            Ok(()) => drop(process.child.as_mut().map(Child::wait)),
            Err(error) => tracing::warn!("the private database did not stop: {error:#}"),
        }
    }
}

fn socket_directory(directory: &Path) -> PathBuf {
    let beside = directory.join("socket");
    if beside.join(SOCKET).as_os_str().len() <= LONGEST_SOCKET_PATH {
        return beside;
    }
    format!("/tmp/llmgov-{}", hex::encode(&Sha256::digest(directory.as_os_str().as_encoded_bytes())[..8])).into()
}

fn supervise(server: &Weak<Server>) {
    while let Some(running) = server.upgrade() {
        if let Err(error) = running.keep_running() {
            tracing::error!("the private database is down: {error:#}");
        }
        drop(running);
        std::thread::sleep(Duration::from_secs(1));
    }
}

impl Server {
    fn check_reachable(&self, directory: &Path) -> anyhow::Result<()> {
        let Some(owner) = &self.programs.owner else { return Ok(()) };
        let is_closed =
            |path: &&Path| path.metadata().is_ok_and(|it| it.mode() & 0o011 == 0 && it.uid() != owner.uid.as_raw());
        match directory.ancestors().filter(is_closed).last() {
            // The directory given to llmgov is its own to open; all that is inside stays private.
            Some(closed) if closed == directory => {
                Ok(fs::set_permissions(closed, std::os::unix::fs::PermissionsExt::from_mode(0o711))?)
            }
            Some(closed) => bail!(
                "as root, PostgreSQL runs as `{}`, who cannot enter {}; choose a --data-dir outside it",
                owner.name,
                closed.display()
            ),
            None => Ok(()),
        }
    }

    /// Built beside its place and then moved, so that an interrupted attempt leaves no half cluster.
    fn create(&self) -> anyhow::Result<()> {
        let draft = tempfile::Builder::new().prefix("postgres-new-").tempdir_in(self.data.with_file_name(""))?;
        self.programs.hand_over(draft.path())?;
        // Commits stall while a new WAL segment is filled with zeros, so segments are small.
        let options = ["--auth=trust", "--encoding=UTF8", "--locale=C", "--wal-segsize=2", "--username", USER, "-D"];
        run(self.programs.command("initdb").args(options).arg(draft.path()))?;
        let configuration = draft.path().join("postgresql.conf");
        fs::write(&configuration, fs::read_to_string(&configuration)? + TUNING)?;
        Ok(fs::rename(draft.keep(), &self.data)?)
    }

    fn keep_running(&self) -> anyhow::Result<()> {
        let mut process = self.process.lock().unwrap_or_else(PoisonError::into_inner);
        let (started, mut failures) = (Instant::now(), 0);
        let log = self.data.join("server.log");
        while !process.is_stopped {
            let is_ours = process.child.as_mut().is_some_and(|child| matches!(child.try_wait(), Ok(None)));
            let is_up = is_ours || UnixStream::connect(self.socket_directory.join(SOCKET)).is_ok();
            let status = fs::read_to_string(self.data.join("postmaster.pid")).unwrap_or_default();
            let is_our_status =
                !is_ours || status.lines().next() == process.child.as_ref().map(|it| it.id().to_string()).as_deref();
            if is_up && is_our_status && status.lines().any(|line| line.trim() == "ready") {
                break;
            }
            // The backends of a killed server take a moment to notice, and until then a new one refuses.
            if failures > 30 || started.elapsed() > LONGEST_START {
                let text = fs::read_to_string(&log).unwrap_or_default();
                bail!(
                    "PostgreSQL does not start; {} ends with: {}",
                    log.display(),
                    text.lines().last().unwrap_or_default()
                );
            }
            if !is_up {
                std::thread::sleep(Duration::from_millis(25 * failures));
                process.child = Some(self.spawn(&log)?);
                failures += 1;
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        Ok(())
    }

    fn spawn(&self, log: &Path) -> anyhow::Result<Child> {
        if DirBuilder::new().mode(0o700).create(&self.socket_directory).is_ok() {
            self.programs.hand_over(&self.socket_directory)?;
        }
        let (sockets, data) = (self.socket_directory.symlink_metadata()?, self.data.metadata()?);
        let is_private = sockets.is_dir() && sockets.uid() == data.uid() && sockets.mode() & 0o077 == 0;
        ensure!(
            is_private,
            "{} must be a directory that only the database's owner can enter",
            self.socket_directory.display()
        );

        let log = OpenOptions::new().create(true).append(true).open(log)?;
        let mut command = self.programs.command("postgres");
        command.arg("-D").arg(&self.data).args(["-c", "listen_addresses=", "-p", "5432", "-k"]);
        command.arg(format!("\"{}\"", self.socket_directory.display()));
        Ok(command.stdout(log.try_clone()?).stderr(log).spawn()?)
    }
}
