//! Compares the tables' declarations with the real schema.

use std::collections::BTreeSet;

use llmgov::{
    base::pseudonym::Pseudonym,
    policy::retention::Category,
    store::tables::{Erasure, HoldCoverage, PurgeMethod, Retention, Sharding, Table},
};
use strum::VariantArray;

use crate::support::*;

fn has_column(database: &Database, table: Table, column: &str) -> bool {
    database.count(&format!("pg_attribute WHERE attrelid = '{table}'::regclass AND attname = '{column}'")) == 1
}

#[test]
fn the_declared_tables_are_those_of_the_database() {
    let server = Server::start("");
    let declared = BTreeSet::from_iter(Table::all().map(|table| table.to_string()));
    assert_eq!(declared, BTreeSet::from_iter(server.database.tables()));
}

#[test]
fn a_table_with_an_actor_declares_erasure_and_a_legal_hold() {
    let server = Server::start("");
    let with_actor = Vec::from_iter(Table::all().filter(|&table| has_column(&server.database, table, "actor")));
    assert!(with_actor.contains(&Table::Calls));
    for table in with_actor {
        assert!(!matches!(table.declaration().erasure, Erasure::NoPersonalData), "{table} is never erased");
        assert!(!matches!(table.declaration().legal_hold, HoldCoverage::Nothing), "no hold covers {table}");
    }
}

#[test]
fn no_purge_deletes_personal_data_without_checking_for_holds() {
    for table in Table::all() {
        let declaration = table.declaration();
        let is_purged = matches!(declaration.retention, Retention::Purged(_)) || !declaration.content.is_empty();
        if is_purged && !matches!(declaration.erasure, Erasure::NoPersonalData) {
            assert!(matches!(declaration.legal_hold, HoldCoverage::Rows(_) | HoldCoverage::Parents { .. }), "{table}");
        }
    }
}

#[test]
fn each_category_has_one_main_table_that_its_children_cascade_from() {
    let server = Server::start("");
    for &category in Category::VARIANTS {
        let tables = Table::purged_in(category);
        let mains = tables.iter().filter(|(_, method)| matches!(method, PurgeMethod::Main(_) | PurgeMethod::Log(_)));
        let [(main, _)] = Vec::from_iter(mains)[..] else { panic!("{category} must have exactly one main table") };
        for (child, _) in tables.iter().filter(|(_, method)| matches!(method, PurgeMethod::Cascade)) {
            let cascades = format!(
                "pg_constraint WHERE conrelid = '{child}'::regclass AND confrelid = '{main}'::regclass AND confdeltype = 'c'"
            );
            assert_eq!(server.database.count(&cascades), 1, "{child} does not cascade from {main}");
        }
    }
}

#[test]
fn content_columns_exist_in_their_own_tables_and_expire() {
    let server = Server::start("");
    for table in Table::all() {
        for content in &table.declaration().content {
            assert_eq!(content.column.table, table.name());
            assert!(has_column(&server.database, table, content.column.name), "{} does not exist", content.column);
            assert!(!content.expiry.is_empty(), "{} never expires", content.column);
        }
    }
}

#[test]
fn each_distribution_column_is_in_every_unique_index() {
    let server = Server::start("");
    for table in Table::all() {
        let column = match table.declaration().sharding {
            Sharding::Coordinator => continue,
            Sharding::OwnGroup { column } | Sharding::WithRuns { column } => column,
            Sharding::WithParent { parent, column } => {
                let parent = Table::all().find(|other| other.name() == parent).expect("the parent is declared");
                let sharding = parent.declaration().sharding;
                assert!(parent == Table::Runs || matches!(sharding, Sharding::WithRuns { .. }), "{table}");
                column
            }
        };
        assert!(has_column(&server.database, table, column), "{table} has no {column}");
        // Citus refuses to distribute a table otherwise.
        let without_column = format!(
            "pg_index JOIN pg_attribute ON attrelid = indrelid AND attname = '{column}'
             WHERE indrelid = '{table}'::regclass AND indisunique AND attnum <> ALL (indkey)"
        );
        assert_eq!(server.database.count(&without_column), 0, "{table}");
    }
}

#[test]
fn pseudonyms_match_those_that_earlier_releases_made_in_sql() {
    let server = Server::start("");
    let salt = server.database.texts("SELECT salt FROM installation").remove(0).unwrap();
    let stored = server.database.texts(
        "SELECT 'erased-' || left(encode(sha256(convert_to(salt || 'zoë', 'UTF8')), 'hex'), 32) FROM installation",
    );
    assert_eq!(stored, [Some(Pseudonym::new(&salt, "zoë").to_string())]);
}
