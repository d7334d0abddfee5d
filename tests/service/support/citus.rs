//! Databases on a Citus cluster. Each is copied on every node from a template, which is far quicker than making it.

use super::{Database, database::with_database, llmgov};

pub struct Citus {
    coordinator: Database,
    /// The names of an empty template and of a distributed one.
    templates: [String; 2],
}

/// The copies of one database on all nodes. They are dropped with their last user, because each keeps processes and
/// connections on every node.
pub struct Copies {
    citus: &'static Citus,
    name: String,
}

impl Citus {
    pub fn at(url: &str) -> Option<Self> {
        let coordinator = Database::at(url);
        (coordinator.count("pg_extension WHERE extname = 'citus'") > 0).then_some(())?;
        let templates = ["empty", "distributed"].map(|kind| format!("llmgov_{kind}_{}", std::process::id()));
        let citus = Self { coordinator, templates };
        citus.templates.iter().for_each(|name| citus.make_template(name));
        let url = with_database(url, &citus.templates[1]);
        let migrated = llmgov().args(["migrate", "--distribute", "--database-url", &url]).output().unwrap();
        assert!(migrated.status.success(), "{}", String::from_utf8_lossy(&migrated.stderr));
        for name in &citus.templates {
            citus.on_all_nodes(&format!("ALTER DATABASE {name} ALLOW_CONNECTIONS false"));
        }
        for name in &citus.templates {
            citus.on_all_nodes(&format!(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}'"
            ));
        }
        Some(citus)
    }

    fn nodes(&self) -> Vec<Database> {
        let ports = self.coordinator.texts("SELECT nodeport::text FROM pg_dist_node ORDER BY groupid");
        let ports = Vec::from_iter(ports.into_iter().flatten());
        let node = |port| Database::at(&self.coordinator.url.replace(&format!(":{}", ports[0]), &format!(":{port}")));
        ports.iter().map(node).collect()
    }

    fn on_all_nodes(&self, sql: &str) {
        self.nodes().iter().for_each(|node| node.execute(sql));
    }

    fn make_template(&self, name: &str) {
        self.on_all_nodes(&format!("CREATE DATABASE {name}"));
        let inside = |node: &Database| Database::at(&with_database(&node.url, name));
        self.nodes().iter().for_each(|node| inside(node).execute("CREATE EXTENSION citus"));
        let additions = self.coordinator.texts(
            "SELECT format('SELECT %s(%L, %s)', CASE groupid WHEN 0 THEN 'citus_set_coordinator_host' ELSE 'citus_add_node' END, nodename, nodeport)
             FROM pg_dist_node ORDER BY groupid",
        );
        additions.iter().flatten().for_each(|addition| inside(&self.coordinator).execute(addition));
    }

    pub fn create_database(&'static self, name: String, is_empty: bool) -> Copies {
        self.on_all_nodes(&format!("CREATE DATABASE {name} TEMPLATE {}", self.templates[usize::from(!is_empty)]));
        Copies { citus: self, name }
    }
}

impl Drop for Copies {
    fn drop(&mut self) {
        // The database cannot be dropped if a killed server has left a prepared transaction behind.
        for node in self.citus.nodes() {
            node.connect().batch_execute(&format!("DROP DATABASE {} WITH (FORCE)", self.name)).ok();
        }
    }
}
