//! Finds the installed PostgreSQL programs, and runs them as a user whom Postgres accepts.

use std::{
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, bail};
use nix::unistd::{Uid, User};

const MIN_VERSION: u32 = 15;
/// Distributions keep a folder for each version in these directories, which are not on the `PATH`.
const VERSIONED_DIRECTORIES: [&str; 4] = ["/usr/lib/postgresql", "/usr", "/opt/homebrew/opt", "/usr/local/opt"];

pub struct Programs {
    directory: PathBuf,
    /// The user to run the programs as when llmgov is root, because Postgres refuses to run as root.
    pub owner: Option<User>,
}

impl Programs {
    /// Finds the programs of `version`. For a new cluster, it takes those on the `PATH`, or else the newest.
    pub fn find(version: Option<u32>) -> anyhow::Result<Self> {
        let fits = |found: u32| version.map_or(found >= MIN_VERSION, |wanted| found == wanted);
        let usable = |directory: PathBuf| Some((major_version(&directory).filter(|found| fits(*found))?, directory));
        let on_path = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).find_map(usable);
        let installed = VERSIONED_DIRECTORIES
            .iter()
            .flat_map(std::fs::read_dir)
            .flatten()
            .flatten()
            .map(|home| home.path().join("bin"));
        let Some((_, directory)) = on_path.or_else(|| installed.filter_map(usable).max()) else {
            bail!(
                "PostgreSQL {} is not installed. Install it with `sudo apt-get install postgresql` (Debian, Ubuntu), \
                 `sudo dnf install postgresql-server` (Fedora) or `brew install postgresql@17` (macOS), or pass --database-url",
                version.map_or(format!("{MIN_VERSION} or later"), |version| format!(
                    "{version}, which made this cluster,"
                ))
            );
        };
        let unprivileged = || ["postgres", "nobody"].into_iter().find_map(|name| User::from_name(name).ok().flatten());
        let owner = Uid::effective()
            .is_root()
            .then(|| unprivileged().context("there is no user `postgres` or `nobody` to run PostgreSQL as"));
        Ok(Self { directory, owner: owner.transpose()? })
    }

    /// Prepares a command in a process group of its own, so that Ctrl-C lets llmgov drain before the database stops.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(self.directory.join(program));
        command.current_dir("/").stdin(Stdio::null()).process_group(0).env_clear().env("LC_ALL", "C");
        if let Some(owner) = &self.owner {
            command.uid(owner.uid.as_raw()).gid(owner.gid.as_raw());
        }
        command
    }

    pub fn give_to_owner(&self, path: &Path) -> std::io::Result<()> {
        self.owner
            .iter()
            .try_for_each(|owner| std::os::unix::fs::chown(path, Some(owner.uid.as_raw()), Some(owner.gid.as_raw())))
    }
}

fn major_version(directory: &Path) -> Option<u32> {
    directory.join("initdb").exists().then_some(())?;
    let output = Command::new(directory.join("postgres")).arg("--version").output().ok()?;
    String::from_utf8_lossy(&output.stdout).split(|c: char| !c.is_ascii_digit()).find_map(|digits| digits.parse().ok())
}

pub fn run(command: &mut Command) -> anyhow::Result<()> {
    let program = command.get_program().display().to_string();
    let output = command.output().with_context(|| format!("cannot run {program}"))?;
    if !output.status.success() {
        bail!("{program} failed: {}", String::from_utf8_lossy(&output.stderr).trim());
    }
    Ok(())
}
