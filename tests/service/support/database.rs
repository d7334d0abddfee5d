use std::{
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
    sync::{
        LazyLock,
        atomic::{AtomicUsize, Ordering},
    },
};

use llmgov::store::cluster::Cluster;
use postgres::NoTls;

use super::scratch;

/// A Postgres that ends, and takes its files along, when this process does.
struct Postgres {
    url: String,
    _keeper: Option<Child>,
}

/// Started once for all tests. `TEST_DATABASE_URL` names another, whose role may create databases.
static SHARED: LazyLock<Postgres> = LazyLock::new(|| match std::env::var("TEST_DATABASE_URL") {
    Ok(url) => Postgres { url, _keeper: None },
    Err(_) => Postgres::start(),
});

impl Postgres {
    /// A static is never dropped, so a shell waits for its input to close and then cleans up.
    fn start() -> Self {
        let directory = scratch().keep();
        let script = r#""$0" serve --listen 127.0.0.1:0 --data-dir "$1" 2>"$1/log" & exec >&-; read -r _; kill $!; wait; rm -rf "$1""#;
        let mut keeper = Command::new("sh");
        keeper.args(["-c", script, env!("CARGO_BIN_EXE_llmgov")]).arg(&directory);
        let mut keeper = keeper.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let greeting = BufReader::new(keeper.stdout.take().unwrap()).lines().next();
        assert!(greeting.is_some(), "Postgres did not start: {:?}", std::fs::read_to_string(directory.join("log")));
        Self { url: Cluster::visit(&directory).unwrap().url(), _keeper: Some(keeper) }
    }

    fn create_database(&self) -> Database {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let name = format!("llmgov_test_{}_{}", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
        Database { url: self.url.clone() }.execute(&format!("CREATE DATABASE {name}"));
        let separator = if self.url.contains('?') { '&' } else { '?' };
        Database { url: format!("{}{separator}dbname={name}", self.url) }
    }
}

#[derive(Clone)]
pub struct Database {
    pub url: String,
}

impl Database {
    pub fn create() -> Self {
        SHARED.create_database()
    }

    pub fn connect(&self) -> postgres::Client {
        postgres::Client::connect(&self.url, NoTls).unwrap()
    }

    pub fn execute(&self, sql: &str) {
        self.connect().batch_execute(sql).unwrap();
    }

    /// The rows of `from`, which may go on with a `WHERE`.
    pub fn count(&self, from: &str) -> i64 {
        self.connect().query_one(&format!("SELECT count(*) FROM {from}"), &[]).unwrap().get(0)
    }

    /// The first column of each row, which must be text.
    pub fn texts(&self, sql: &str) -> Vec<Option<String>> {
        self.connect().query(sql, &[]).unwrap().iter().map(|row| row.get(0)).collect()
    }

    /// All tables, without their partitions.
    pub fn tables(&self) -> Vec<String> {
        let all = "SELECT relname::text FROM pg_class
                   WHERE relkind IN ('r', 'p') AND NOT relispartition AND relnamespace = 'public'::regnamespace ORDER BY 1";
        self.texts(all).into_iter().flatten().collect()
    }

    /// The tables in which any column of any row has `marker`.
    pub fn tables_with(&self, marker: &str) -> Vec<String> {
        let mut client = self.connect();
        let mut has_marker = |table: &String| {
            let search = format!("SELECT EXISTS (SELECT FROM {table} t WHERE strpos(t::text, $1) > 0)");
            client.query_one(&search, &[&marker]).unwrap().get(0)
        };
        self.tables().into_iter().filter(|table| has_marker(table)).collect()
    }
}
