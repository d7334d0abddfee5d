//! Declares the logs of calls and of governance events, and the tables that aggregate them.

use crate::{
    domain::people::Erased,
    policy::retention::Category,
    store::{
        db::sql::sql,
        tables::{
            declaration::{Declaration, Sharding},
            erasure::{EraseStrategy, Erasure, ErasureStage, Export, IS_ACTOR, Location},
            holds::{HoldCoverage, is_held_as},
            retention::{PurgeMethod, Retention},
        },
        telemetry::partitions::LogTable,
    },
};

pub fn calls() -> Declaration {
    Declaration {
        retention: Retention::purged(Category::Telemetry, PurgeMethod::Log(LogTable::Calls)),
        legal_hold: HoldCoverage::by_actor(),
        erasure: Erasure::Erased {
            stage: ErasureStage::Independent,
            locations: |_| vec![rows_in(LogTable::Calls, |erased| &mut erased.telemetry)],
        },
        content: Vec::new(),
        sharding: Sharding::WithRuns { column: "id" },
    }
}

pub fn events() -> Declaration {
    let (person, run) = (is_held_as("actor"), is_held_as("run"));
    Declaration {
        retention: Retention::purged(Category::Governance, PurgeMethod::Log(LogTable::Events)),
        legal_hold: HoldCoverage::Rows(sql!("actor {person} OR run {run}", person, run)),
        erasure: Erasure::Erased {
            stage: ErasureStage::Independent,
            locations: |_| vec![rows_in(LogTable::Events, |erased| &mut erased.governance)],
        },
        content: Vec::new(),
        sharding: Sharding::WithRuns { column: "id" },
    }
}

/// Declares a table that is derived from the log of `category`, and names nobody.
pub fn aggregates_of(category: Category) -> Declaration {
    Declaration {
        retention: Retention::purged(category, PurgeMethod::Aggregate),
        legal_hold: HoldCoverage::Nothing,
        erasure: Erasure::NoPersonalData,
        content: Vec::new(),
        sharding: Sharding::Coordinator,
    }
}

fn rows_in(log: LogTable, counter: fn(&mut Erased) -> &mut i64) -> Location {
    Location { condition: IS_ACTOR, strategy: EraseStrategy::Log(log), export: Export::OwnList, counter: Some(counter) }
}
