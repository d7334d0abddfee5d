//! Declares the tables of evaluations and of the skill audit.

use crate::{
    policy::retention::Category,
    store::{
        privacy::encryption::ContentColumn,
        tables::{
            declaration::{ContentDeclaration, Declaration, Sharding},
            erasure::{EraseStrategy, Erasure, ErasureStage, Export, IS_ACTOR, Location},
            holds::HoldCoverage,
            retention::{Age, MainRows, PurgeMethod, Retention},
        },
    },
};

pub const EVALUATIONS: ContentColumn = ContentColumn::keyed_by_time("evaluations", "details");
pub const SKILL_AUDIT: ContentColumn = ContentColumn::keyed_by_time("skill_audit", "details");

pub fn evaluations() -> Declaration {
    let rows = MainRows {
        // Replicas cache the scores, and reload them when this counter changes.
        side_effect: "WITH announced AS (UPDATE revisions SET revision = revision + 1 WHERE subject = 'evaluations')",
        ..MainRows::by(Age::since("occurred_at"))
    };
    Declaration {
        retention: Retention::purged(Category::Evaluation, PurgeMethod::Main(rows)),
        legal_hold: HoldCoverage::Nothing,
        erasure: Erasure::NoPersonalData,
        content: vec![ContentDeclaration::by_age(&EVALUATIONS, Category::Evaluation)],
        sharding: Sharding::Coordinator,
    }
}

pub fn skill_audit() -> Declaration {
    Declaration {
        retention: Retention::purged(Category::SkillAudit, PurgeMethod::Main(MainRows::by(Age::since("occurred_at")))),
        legal_hold: HoldCoverage::by_actor(),
        erasure: Erasure::Erased {
            stage: ErasureStage::Independent,
            locations: |_| {
                vec![Location {
                    condition: IS_ACTOR,
                    strategy: EraseStrategy::Delete,
                    export: Export::OwnList,
                    counter: Some(|erased| &mut erased.skill_audit),
                }]
            },
        },
        content: vec![ContentDeclaration::by_age(&SKILL_AUDIT, Category::SkillAudit)],
        sharding: Sharding::WithRuns { column: "id" },
    }
}
