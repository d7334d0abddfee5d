//! Declares the tables of the catalogue and of its history.

use crate::store::{
    db::sql::Sql,
    tables::{
        declaration::{Declaration, Sharding},
        erasure::{EraseStrategy, Erasure, ErasureStage, Export, IS_ACTOR, Location, MentionFields},
        holds::HoldCoverage,
        retention::Retention,
    },
};

const IS_USER_RECORD: Sql = Sql::literal("kind = 'users' AND id = $1");

pub fn records() -> Declaration {
    Declaration {
        retention: Retention::Exempt { reason: "It is the policy in force. Erasure removes a person's user record." },
        legal_hold: HoldCoverage::ErasureOnly,
        erasure: Erasure::Erased {
            stage: ErasureStage::UserRecord,
            locations: |_| {
                vec![Location {
                    condition: IS_USER_RECORD,
                    strategy: EraseStrategy::UserRecord,
                    export: Export::OwnList,
                    counter: Some(|erased| &mut erased.user),
                }]
            },
        },
        content: Vec::new(),
        sharding: Sharding::Coordinator,
    }
}

pub fn revisions() -> Declaration {
    Declaration {
        retention: Retention::Exempt { reason: "It records who changed the policy, and when." },
        legal_hold: HoldCoverage::ErasureOnly,
        erasure: Erasure::Erased {
            stage: ErasureStage::History,
            locations: |pseudonym| {
                let fields = MentionFields { role: "author", id: "revision", time: "changed_at", detail: "NULL" };
                vec![Location::mention(IS_ACTOR, EraseStrategy::pseudonymise("actor", pseudonym), fields)]
            },
        },
        content: Vec::new(),
        sharding: Sharding::Coordinator,
    }
}

pub fn changes() -> Declaration {
    Declaration {
        retention: Retention::Exempt { reason: "It is the policy's history. Erasure removes a person's entries." },
        legal_hold: HoldCoverage::ErasureOnly,
        erasure: Erasure::Erased {
            stage: ErasureStage::UserRecord,
            // Deleting is safe, because a replica that finds a gap in the history reloads the whole catalogue.
            locations: |_| {
                vec![Location {
                    condition: IS_USER_RECORD,
                    strategy: EraseStrategy::Delete,
                    export: Export::OwnList,
                    counter: Some(|erased| &mut erased.catalogue_history),
                }]
            },
        },
        content: Vec::new(),
        sharding: Sharding::Coordinator,
    }
}
