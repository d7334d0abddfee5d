//! Declares the tables that llmgov keeps for its own operation.

use crate::{
    base::pseudonym::Pseudonym,
    store::{
        db::sql::sql,
        tables::{
            declaration::{Declaration, Sharding},
            erasure::{EraseStrategy, Erasure, ErasureStage, IS_ACTOR, Location, MentionFields},
            holds::HoldCoverage,
            retention::Retention,
        },
    },
};

/// Declares a small table that names nobody and has no content. `reason` says why it needs no retention window.
pub fn impersonal(reason: &'static str) -> Declaration {
    Declaration {
        retention: Retention::Exempt { reason },
        legal_hold: HoldCoverage::Nothing,
        erasure: Erasure::NoPersonalData,
        content: Vec::new(),
        sharding: Sharding::Coordinator,
    }
}

pub fn tokens() -> Declaration {
    Declaration {
        retention: Retention::Exempt { reason: "It has the digests of the API tokens, and who made each." },
        legal_hold: HoldCoverage::ErasureOnly,
        erasure: Erasure::Erased { stage: ErasureStage::Credentials, locations: token_locations },
        content: Vec::new(),
        sharding: Sharding::Coordinator,
    }
}

/// A token that acts in the person's name is revoked. One that they only created stays valid.
fn token_locations(pseudonym: &Pseudonym) -> Vec<Location> {
    let assignments = sql!("actor = '{pseudonym}'", pseudonym);
    vec![
        Location::mention(
            IS_ACTOR,
            EraseStrategy::Invalidate { assignments, valid_until: "revoked_at" },
            MentionFields { role: "actor", id: "id", time: "created_at", detail: "name" },
        ),
        Location::mention(
            "creator_actor = $1".into(),
            EraseStrategy::pseudonymise("creator_actor", pseudonym),
            MentionFields { role: "author", id: "id", time: "created_at", detail: "NULL" },
        ),
    ]
}

pub fn legal_holds() -> Declaration {
    Declaration {
        retention: Retention::Exempt { reason: "Each hold is kept until it is lifted." },
        legal_hold: HoldCoverage::ErasureOnly,
        erasure: Erasure::Blocks,
        content: Vec::new(),
        sharding: Sharding::Coordinator,
    }
}

pub fn notifications() -> Declaration {
    Declaration {
        retention: Retention::Exempt {
            reason: "Each is kept until it is delivered, or for a day. Then only its id is kept, for a month at most.",
        },
        legal_hold: HoldCoverage::ErasureOnly,
        erasure: Erasure::Erased {
            stage: ErasureStage::Notifications,
            locations: |_| {
                let fields =
                    MentionFields { role: "subject", id: "id", time: "created_at", detail: "body::json ->> 'type'" };
                vec![Location::mention("$1 = ANY (people)".into(), EraseStrategy::Delete, fields)]
            },
        },
        content: Vec::new(),
        sharding: Sharding::Coordinator,
    }
}
