//! Creates, starts and stops the server process of the private cluster.

use std::{
    fs::{self, DirBuilder, File, OpenOptions},
    os::unix::{
        fs::{DirBuilderExt, MetadataExt},
        net::UnixStream,
    },
    path::{Path, PathBuf},
    process::Child,
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

use anyhow::{bail, ensure};

use super::programs::{Programs, run};

pub const USER: &str = "llmgov";
pub const SOCKET: &str = ".s.PGSQL.5432";
const MAX_FAILED_STARTS: u64 = 30;
const START_TIMEOUT: Duration = Duration::from_secs(300);
/// These settings are written once into the cluster's own configuration, where an operator can change them.
const TUNING: &str = "\n# llmgov\nshared_buffers = 256MB\nmax_wal_size = 4GB\nmax_connections = 200\n\
    max_locks_per_transaction = 256\nrandom_page_cost = 1.1\njit = off\n";

pub struct Server {
    programs: Programs,
    data: PathBuf,
    socket_directory: PathBuf,
    process: Mutex<Process>,
    _lock: File,
}

#[derive(Default)]
struct Process {
    /// This is `None` for a server that a killed llmgov left running.
    child: Option<Child>,
    is_stopped: bool,
}

impl Server {
    /// Starts the server of the cluster in `directory`, and first creates the cluster if there is none.
    pub fn start(directory: &Path, socket_directory: PathBuf, lock: File) -> anyhow::Result<Self> {
        let data = directory.join("postgres");
        let version = fs::read_to_string(data.join("PG_VERSION")).ok().and_then(|version| version.trim().parse().ok());
        let programs = Programs::find(version)?;
        let server = Self { programs, data, socket_directory, process: Mutex::default(), _lock: lock };
        server.check_reachable(directory)?;
        if !server.data.exists() {
            server.create()?;
        }
        server.keep_running()?;
        Ok(server)
    }

    pub fn stop(&self) -> anyhow::Result<()> {
        let mut process = self.process.lock().unwrap_or_else(PoisonError::into_inner);
        process.is_stopped = true;
        run(self.programs.command("pg_ctl").args(["stop", "--mode=fast", "-D"]).arg(&self.data))?;
        if let Some(child) = &mut process.child {
            child.wait().ok();
        }
        Ok(())
    }

    /// Checks that the user whom Postgres runs as can enter `directory`.
    fn check_reachable(&self, directory: &Path) -> anyhow::Result<()> {
        let Some(owner) = &self.programs.owner else { return Ok(()) };
        let is_closed =
            |path: &&Path| path.metadata().is_ok_and(|it| it.mode() & 0o011 == 0 && it.uid() != owner.uid.as_raw());
        match directory.ancestors().filter(is_closed).last() {
            // llmgov may change the permissions of its own data directory. Everything inside it stays private.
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

    /// Creates the cluster in a temporary directory and then renames it, so that an interrupted attempt leaves no
    /// partial cluster.
    fn create(&self) -> anyhow::Result<()> {
        let draft = tempfile::Builder::new().prefix("postgres-new-").tempdir_in(self.data.with_file_name(""))?;
        self.programs.give_to_owner(draft.path())?;
        // Commits stall while a new WAL segment is filled with zeros, so segments are small.
        let options = ["--auth=trust", "--encoding=UTF8", "--locale=C", "--wal-segsize=2", "--username", USER, "-D"];
        run(self.programs.command("initdb").args(options).arg(draft.path()))?;
        let configuration = draft.path().join("postgresql.conf");
        fs::write(&configuration, fs::read_to_string(&configuration)? + TUNING)?;
        Ok(fs::rename(draft.keep(), &self.data)?)
    }

    /// Starts the server unless it is running or was stopped on purpose, and waits until it is ready.
    pub fn keep_running(&self) -> anyhow::Result<()> {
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
            // Several starts may fail, because a new server refuses to start until the backends of a killed one have
            // exited.
            if failures > MAX_FAILED_STARTS || started.elapsed() > START_TIMEOUT {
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
            self.programs.give_to_owner(&self.socket_directory)?;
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
