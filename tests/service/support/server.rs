//! Starts and stops the real binary.

use std::{
    fs::{self, File, Permissions},
    io::{BufRead, BufReader},
    ops::Deref,
    os::unix::fs::PermissionsExt,
    path::PathBuf,
    process::{Child, Command, ExitStatus, Stdio},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use tempfile::TempDir;

use super::{Client, Database, catalogue};

pub const ADMIN_TOKEN: &str = "the-admin-token-of-the-tests";

/// Creates a directory that Postgres can enter even when the tests run as root.
pub fn scratch() -> TempDir {
    tempfile::Builder::new().prefix("llmgov-").permissions(Permissions::from_mode(0o755)).tempdir_in("/tmp").unwrap()
}

/// Returns a command that runs the binary without the settings in the test's environment.
pub fn llmgov() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_llmgov"));
    for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("LLMGOV_") || name == "DATABASE_URL") {
        command.env_remove(name);
    }
    command
}

/// A running `llmgov serve`. It derefs to a client with the admin token.
pub struct Server {
    process: Child,
    client: Client,
    directory: TempDir,
    /// Everything that the server printed when it started.
    pub greeting: String,
    pub database: Database,
}

impl Deref for Server {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl Server {
    /// Starts a server on a new, empty database.
    pub fn start(settings: &str) -> Self {
        Self::on(&Database::create(), settings)
    }

    /// Starts a server on a new database with the tests' catalogue.
    pub fn with_catalogue(settings: &str) -> Self {
        let server = Self::start(settings);
        server.put("/v1/catalogue", catalogue()).ok();
        server
    }

    pub fn on(database: &Database, settings: &str) -> Self {
        Self::custom(database, settings, |command| command)
    }

    /// Jobs are off unless `settings` schedules them, so that no test depends on the time of day.
    pub fn custom(database: &Database, settings: &str, adjust: impl FnOnce(&mut Command) -> &mut Command) -> Self {
        let directory = scratch();
        let file = directory.path().join("llmgov.ini");
        fs::write(&file, settings).unwrap();
        let mut command = llmgov();
        command
            .args(["serve", "--listen", "127.0.0.1:0", "--settings"])
            .arg(file)
            .arg("--clock-offset-file")
            .arg(&*database.clock_file)
            .env("LLMGOV_ADMIN_TOKEN", ADMIN_TOKEN);
        if !database.url.is_empty() {
            command.args(["--database-url", &database.url]);
        }
        for job in
            ["privacy", "telemetry", "governance"].into_iter().filter(|job| !settings.contains(&format!("{job}Purge")))
        {
            command.env(format!("LLMGOV_JOBS_{}_PURGE_SCHEDULE", job.to_uppercase()), "off");
        }
        let log = directory.path().join("log");
        let mut process =
            adjust(&mut command).stdout(Stdio::piped()).stderr(File::create(&log).unwrap()).spawn().unwrap();

        let mut greeting = String::new();
        let mut output = BufReader::new(process.stdout.take().unwrap());
        while !greeting.contains("curl") {
            assert!(
                output.read_line(&mut greeting).unwrap() > 0,
                "it did not start: {}",
                fs::read_to_string(&log).unwrap()
            );
        }
        let base = greeting.split_whitespace().find(|word| word.starts_with("http://")).unwrap();
        Self { process, client: Client::new(base, Some(ADMIN_TOKEN)), directory, greeting, database: database.clone() }
    }

    pub fn settings_file(&self) -> PathBuf {
        self.directory.path().join("llmgov.ini")
    }

    /// Replaces the settings file, and returns once the edit is in force.
    pub fn configure(&self, settings: &str) {
        let draft = self.settings_file().with_extension("new");
        fs::write(&draft, settings).unwrap();
        fs::rename(draft, self.settings_file()).unwrap();
        self.get("/v1/policy").ok();
    }

    /// Sets the clocks of all servers on this database ahead of the real time.
    pub fn set_clock_ahead(&self, by: chrono::TimeDelta) {
        let draft = self.database.clock_file.with_extension("new");
        fs::write(&draft, by.num_seconds().to_string()).unwrap();
        fs::rename(draft, &*self.database.clock_file).unwrap();
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.directory.path().join("log")).unwrap()
    }

    pub fn id(&self) -> u32 {
        self.process.id()
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.id() as i32), signal).unwrap();
    }

    /// Sends `signal` and waits for the process to exit.
    pub fn stop(&mut self, signal: Signal) -> ExitStatus {
        self.signal(signal);
        self.process.wait().unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if self.process.try_wait().unwrap().is_none() {
            // Only a server with a private cluster needs a graceful shutdown.
            self.stop(if self.database.url.is_empty() { Signal::SIGTERM } else { Signal::SIGKILL });
        }
        if std::thread::panicking() {
            eprintln!("The server's log:\n{}", self.log());
        }
    }
}
