//! Gives the same URL and environment to `psql` and to llmgov, on a Postgres with TLS and passwords.

use std::{
    fs::{self, Permissions},
    io::{Read, Write},
    net::TcpListener,
    os::unix::{fs::PermissionsExt, process::CommandExt},
    process::{Child, Command, Stdio},
    sync::Arc,
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::{Pid, Uid, User},
};
use rustls::{
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    sign::{CertifiedKey, SingleCertAndKey},
};
use tempfile::TempDir;

use crate::support::*;

/// A script that makes X.509 v1 certificates as PostgreSQL's manual does, and a second certificate authority.
const CERTIFICATES: &str = r#"
    for name in root other server; do
      openssl req -new -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj "/CN=$name" -keyout $name.key -out $name.csr
    done
    printf 'basicConstraints = CA:TRUE' > ca.ext
    printf 'subjectAltName = DNS:localhost' > v3.ext
    for name in root other; do openssl x509 -req -in $name.csr -signkey $name.key -extfile ca.ext -out $name.crt; done
    openssl x509 -req -in server.csr -CA root.crt -CAkey root.key -set_serial 1 -out v1.crt
    openssl x509 -req -in server.csr -CA root.crt -CAkey root.key -set_serial 2 -extfile v3.ext -out v3.crt
    chmod 600 *.key"#;

/// Postgres refuses to run as root.
fn owner() -> Option<User> {
    User::from_name("nobody").unwrap().filter(|_| Uid::effective().is_root())
}

/// Returns a shell that runs as the owner of `home`, with the PostgreSQL programs on its path.
fn shell(home: &TempDir, script: &str) -> Command {
    let mut shell = isolated(Command::new("sh"), home);
    shell.args(["-ec", &format!("PATH=$PATH:$(ls -d /usr/lib/postgresql/*/bin | tail -n 1)\n{script}")]);
    if let Some(owner) = owner() {
        shell.uid(owner.uid.as_raw()).gid(owner.gid.as_raw());
    }
    shell
}

fn run(mut command: Command) {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

fn certificates() -> TempDir {
    let home = scratch();
    if let Some(owner) = owner() {
        std::os::unix::fs::chown(&home, Some(owner.uid.as_raw()), None).unwrap();
    }
    run(shell(&home, CERTIFICATES));
    home
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// Keeps the test's own environment variables and configuration files away from a command.
fn isolated(mut command: Command, home: &TempDir) -> Command {
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", home.path()).current_dir(home);
    command
}

/// A script that sets up a primary with the v1 certificate, and a standby with the v3 one.
const CLUSTERS: &str = r#"
    initdb -U admin -E UTF8 --no-sync -A trust primary
    postgres --single -D primary postgres <<SQL
CREATE ROLE app LOGIN SUPERUSER PASSWORD 'open:sesame'
CREATE ROLE plain LOGIN SUPERUSER
CREATE ROLE server LOGIN SUPERUSER
CREATE DATABASE app
CREATE DATABASE other
SQL
    printf '%s\n' 'local all all trust' 'hostnossl all plain all trust' 'hostssl all server all cert' \
      'hostssl all app all scram-sha-256' > primary/pg_hba.conf
    cp -Rp primary standby
    touch standby/standby.signal"#;

struct Postgres {
    home: TempDir,
    ports: [u16; 2],
    processes: [Child; 2],
}

impl Postgres {
    fn start() -> Self {
        let (home, ports) = (certificates(), [free_port(), free_port()]);
        run(shell(&home, CLUSTERS));
        let processes = [("primary", ports[0], "v1"), ("standby", ports[1], "v3")].map(|(name, port, certificate)| {
            let script = format!(
                "exec postgres -D {name} -h 127.0.0.1 -p {port} -k \"$HOME\" -c fsync=off -c log_connections=on -c ssl=on \
                 -c ssl_cert_file=../{certificate}.crt -c ssl_key_file=../server.key -c ssl_ca_file=../root.crt 2>{name}.log"
            );
            shell(&home, &script).spawn().unwrap()
        });
        let postgres = Self { home, ports, processes };
        eventually("both servers were up", || postgres.logs().iter().all(|log| log.contains("ready to accept")));
        postgres
    }

    fn logs(&self) -> [String; 2] {
        ["primary.log", "standby.log"].map(|log| fs::read_to_string(self.home.path().join(log)).unwrap_or_default())
    }

    /// Returns the last login that `command` makes on each server. `case` is a URL, after any environment variables.
    fn logins(&self, command: Command, case: &str) -> String {
        let case = case.replace("$P", &self.ports[0].to_string()).replace("$S", &self.ports[1].to_string());
        let case = case.replace("$H", self.home.path().to_str().unwrap());
        let (variables, url) = case.rsplit_once(' ').unwrap_or(("", &case));
        let (mut command, seen) = (command, self.logs().map(|log| log.len()));
        command.envs(variables.split(' ').filter_map(|variable| variable.split_once('=')));
        let output = command.arg(format!("postgres://{url}")).stdin(Stdio::null()).output().unwrap();
        assert!(!String::from_utf8_lossy(&output.stderr).contains("sesame"), "{output:?}");

        let login = regex::Regex::new(r"authorized: user=(\w+) database=(\w+)(?:.*protocol=([\w.]+))?").unwrap();
        let logs = self.logs();
        let last = ["primary", "standby"].into_iter().zip(&logs).zip(seen).filter_map(|((server, log), seen)| {
            let found = login.captures_iter(&log[seen..]).last()?;
            Some(format!("{} {}@{server}/{}", found.get(3).map_or("plain", |it| it.as_str()), &found[1], &found[2]))
        });
        last.collect::<Vec<_>>().join(", ")
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        for process in &mut self.processes {
            kill(Pid::from_raw(process.id() as i32), Signal::SIGQUIT).unwrap();
            process.wait().unwrap();
        }
    }
}

fn migrate(home: &TempDir) -> Command {
    let mut command = isolated(llmgov(), home);
    command.args(["migrate", "--database-url"]);
    command
}

#[test]
fn a_url_leads_where_it_leads_psql() {
    const APP: &str = "TLSv1.3 app@primary/app";
    let postgres = Postgres::start();
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let past_silent =
        format!("app:open%3Asesame@127.0.0.1:{},127.0.0.1:$P?connect_timeout=1", silent.local_addr().unwrap().port());
    for (file, mode) in [("passwords", 0o600), ("public", 0o644)] {
        let path = postgres.home.path().join(file);
        fs::write(&path, "# note\n*:*:other:app:wrong\n127.0.0.1:*:*:app:open\\:sesame\r\n*:*:*:*:wrong\n").unwrap();
        fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
    }
    let key = postgres.home.path().join("client.key");
    fs::copy(postgres.home.path().join("server.key"), key).unwrap();

    for (case, expected) in [
        // These cases cover the URL, its parameters and the environment.
        ("app:open:sesame@127.0.0.1:$P", APP),
        ("PGDATABASE=other app:open:sesame@127.0.0.1:$P/", "TLSv1.3 app@primary/other"),
        ("PGDATABASE=other app:open:sesame@127.0.0.1:$P/app", APP),
        ("PGDATABASE=other app:open:sesame@127.0.0.1:$P/postgres?dbname=", APP),
        ("PGHOST=127.0.0.1 PGPORT=$P PGUSER=app PGPASSWORD=open:sesame ", APP),
        ("PGPORT=$S PGUSER=plain app:open:sesame@127.0.0.1?port=$P", APP),
        ("plain@127.0.0.1:$S/other?host=$H&port=$P&user=app&dbname=app", "plain app@primary/app"),
        ("app:open:sesame@?hostaddr=127.0.0.1&port=$P&sslmode=require", APP),
        (
            "app:open:sesame@127.0.0.1:$P?gssencmode=disable&keepalives_count=3&tcp_user_timeout=9000&channel_binding=require&",
            APP,
        ),
        ("app@127.0.0.1:$P?passfile=passwords", APP),
        ("PGPASSFILE=passwords app@127.0.0.1:$P/other", ""),
        ("PGPASSFILE=public app@127.0.0.1:$P", ""),
        // These cases name several servers.
        (&past_silent, APP),
        ("app@?host=$H/none,$H&port=$P", "plain app@primary/app"),
        (
            "app:open:sesame@127.0.0.1:$S,127.0.0.1:$P?target_session_attrs=primary",
            &format!("{APP}, TLSv1.3 app@standby/app"),
        ),
        ("app@?host=$H,$H&port=$S,$P&target_session_attrs=read-write", "plain app@primary/app, plain app@standby/app"),
        ("app@?host=$H,$H&port=$P,$S&target_session_attrs=primary", "plain app@primary/app"),
        ("app:no-sesame@?host=127.0.0.1,$H&port=$P", ""),
        // These cases use TLS.
        ("app@?host=$H&port=$P&sslmode=require", "plain app@primary/app"),
        ("PGSSLMODE=verify-full app@?host=$H&port=$P&sslrootcert=none", "plain app@primary/app"),
        ("app:open:sesame@127.0.0.1:$P?sslmode=require&ssl_max_protocol_version=TLSv1.2", "TLSv1.2 app@primary/app"),
        ("app:open:sesame@127.0.0.1:$P?sslmode=allow", APP),
        ("app:open:sesame@127.0.0.1:$P?sslmode=disable", ""),
        ("plain@127.0.0.1:$P/app", "plain plain@primary/app"),
        ("plain@127.0.0.1:$P/app?ssl=true", ""),
        ("PGREQUIRESSL=1 plain@127.0.0.1:$P/app", ""),
        ("server@127.0.0.1:$P/app?sslcert=v1.crt&sslkey=client.key", "TLSv1.3 server@primary/app"),
        ("app:open:sesame@127.0.0.1:$P?sslmode=require&sslrootcert=other.crt", ""),
        ("app:open:sesame@127.0.0.1:$S?sslmode=require&sslrootcert=other.crt", ""),
        ("app:open:sesame@127.0.0.1:$S?sslmode=verify-ca&sslrootcert=root.crt", "TLSv1.3 app@standby/app"),
        ("app:open:sesame@127.0.0.1:$S?sslmode=verify-full&sslrootcert=root.crt", ""),
        (
            "app:open:sesame@localhost:$S?hostaddr=127.0.0.1&sslmode=verify-full&sslrootcert=root.crt",
            "TLSv1.3 app@standby/app",
        ),
    ] {
        let mut psql = isolated(Command::new("psql"), &postgres.home);
        psql.args(["-X", "--no-password", "-c", "SELECT", "-d"]);
        assert_eq!(postgres.logins(psql, case), expected, "psql: {case}");
        assert_eq!(postgres.logins(migrate(&postgres.home), case), expected, "llmgov: {case}");
    }
}

#[test]
fn what_cannot_be_honoured_is_refused_by_name_and_no_password_shows() {
    let home = scratch();
    for (variable, url, cause) in [
        (None, "u:sesame@/db?sslmode=require", "No such file"),
        (None, "u:sesame@/db?gssencmode=require", "`gssencmode` is supported only as disable or prefer"),
        (None, "u:sesame@/db?require_auth=scram-sha-256", "`require_auth` is not supported"),
        (Some("PGSERVICE"), "u:sesame@/db?", "`service` (from PGSERVICE) is not supported"),
        (Some("PGPORT"), "u:sesame@/db?", "`port` (from PGPORT) must be a number"),
        (None, "u:sesame@/db?port=1,2", "one for each host"),
        (None, "u:sesame@/db?sslmod=require", "`sslmod` is not a connection parameter"),
        (None, "u:sesame@/db?target_session_attrs=master", "`target_session_attrs` must be one of"),
        (None, "u:open@sesame@/db?", "percent-encode"),
        (None, "u:12/sesame@/db?", "percent-encode"),
        (None, "u:sesame%@/db?", "percent-encode"),
        (None, "u@/db?password=open&sesame=1", "percent-encode"),
        (None, "u@/db?password=open&sesame", "percent-encode"),
    ] {
        let url = format!("postgres://{url}&host={}", home.path().display());
        let output = migrate(&home).arg(&url).envs(variable.map(|name| (name, "x"))).output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && message.contains(cause) && !message.contains("sesame"), "{url}: {message}");
    }
}

#[test]
fn a_server_must_have_the_key_of_its_certificate_even_where_that_is_not_verified() {
    let home = certificates();
    for (version, key) in
        itertools::iproduct!([&rustls::version::TLS12, &rustls::version::TLS13], ["server.key", "other.key"])
    {
        #[allow(deprecated, reason = "the provider that the service uses")]
        let provider = rustls::crypto::ring::default_provider();
        let signer =
            provider.key_provider.load_private_key(PrivateKeyDer::from_pem_file(home.path().join(key)).unwrap());
        let identity = CertifiedKey::new(
            vec![CertificateDer::from_pem_file(home.path().join("v1.crt")).unwrap()],
            signer.unwrap(),
        );
        let config =
            rustls::ServerConfig::builder_with_provider(provider.into()).with_protocol_versions(&[version]).unwrap();
        let config = config.with_no_client_auth().with_cert_resolver(Arc::new(SingleCertAndKey::from(identity)));

        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("postgres://u@{}/db?sslmode=require", listener.local_addr().unwrap());
        let mut client = migrate(&home).arg(url).stderr(Stdio::null()).spawn().unwrap();
        let (mut socket, _) = listener.accept().unwrap();
        socket.read_exact(&mut [0; 8]).unwrap();
        socket.write_all(b"S").unwrap();
        let handshake = rustls::ServerConnection::new(config.into()).unwrap().complete_io(&mut socket);
        assert_eq!(handshake.is_ok(), key == "server.key", "{version:?} with {key}: {handshake:?}");
        drop(socket);
        client.wait().unwrap();
    }
}
