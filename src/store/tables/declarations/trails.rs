//! Declares the tables of trails, which record the decisions about a run's tool calls.

use crate::{
    base::pseudonym::Pseudonym,
    policy::retention::Category,
    store::{
        db::sql::{Sql, sql},
        privacy::ownership::{own_runs, own_trails},
        retention::purge::Change,
        tables::{
            declaration::{Declaration, Sharding},
            erasure::{EraseStrategy, Erasure, ErasureStage, Export, IS_PERSON, Location, Parent, Record},
            holds::{HoldCoverage, is_held_as},
            retention::{Age, PurgeMethod, Retention},
        },
    },
};

pub fn trails() -> Declaration {
    Declaration {
        // The rules see a run's whole history until its last decision expires.
        retention: Retention::purged(Category::Governance, PurgeMethod::Secondary(Age::since("last_at"))),
        legal_hold: HoldCoverage::Parents {
            rows: is_held(),
            with_held_children: sql!(
                "run IN (SELECT d.run FROM trail_entries d WHERE d.actor {person})",
                person = is_held_as("actor")
            ),
        },
        erasure: Erasure::Erased { stage: ErasureStage::Trails, locations: shared_trails },
        content: Vec::new(),
        sharding: Sharding::WithRuns { column: "run" },
    }
}

pub fn trail_entries() -> Declaration {
    Declaration {
        retention: Retention::purged(Category::Governance, PurgeMethod::Secondary(Age::since("occurred_at"))),
        legal_hold: HoldCoverage::Rows(is_held()),
        erasure: Erasure::Erased { stage: ErasureStage::TrailEntries, locations: entries },
        content: Vec::new(),
        sharding: Sharding::WithParent { parent: "trails", column: "run" },
    }
}

fn is_held() -> Sql {
    let (person, run) = (is_held_as("actor"), is_held_as("run"));
    sql!("actor {person} OR run {run} OR run IN ({owned})", person, run, owned = own_trails(&person))
}

/// A trail that the person owns is deleted with its entries. A trail that names anyone else keeps its entries and
/// counts, so that the rules still know what the run has seen.
fn entries(pseudonym: &Pseudonym) -> Vec<Location> {
    let is_owned = sql!("run IN ({owned})", owned = own_trails(IS_PERSON));
    let parent =
        Parent { table: "trails", key: "run", foreign_key: "run", children: "true".into(), change: Change::Delete };
    vec![
        Location {
            condition: is_owned.clone(),
            strategy: EraseStrategy::WithParent { parent, change: Change::Delete },
            export: Export::Whole(Record::Trail, "run"),
            counter: Some(|erased| &mut erased.run_decision),
        },
        Location {
            condition: sql!("actor = $1 AND NOT {is_owned}", is_owned),
            strategy: EraseStrategy::pseudonymise("actor", pseudonym),
            export: Export::Part(Record::Trail, "run"),
            counter: Some(|erased| &mut erased.run_decision),
        },
    ]
}

/// A trail also gets the pseudonym when only its run named the person. Otherwise whoever is left in the trail would
/// become its owner once the run is deleted.
fn shared_trails(pseudonym: &Pseudonym) -> Vec<Location> {
    let condition = sql!(
        "run IN (SELECT t.run FROM trails t WHERE t.actor = $1 UNION {runs}) AND actor IS DISTINCT FROM '{pseudonym}'",
        runs = own_runs(IS_PERSON),
        pseudonym
    );
    vec![Location::unlisted(condition, EraseStrategy::pseudonymise("actor", pseudonym))]
}
