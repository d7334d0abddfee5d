//! Which retention category each table belongs to, or why it belongs to none.

use serde::Serialize;
use utoipa::ToSchema;

use crate::policy::retention::Category;

/// A table that no retention window governs.
#[derive(Serialize, ToSchema)]
pub struct Exemption {
    pub store: &'static str,
    pub reason: &'static str,
}

pub const EXEMPT: &[Exemption] = &[
    Exemption { store: "catalogue_records", reason: "The policy in force. Erasure removes a person's user record." },
    Exemption { store: "catalogue_revisions", reason: "Who changed the policy, and when." },
    Exemption { store: "catalogue_changes", reason: "The policy's history. Erasure removes a person's entries." },
    Exemption { store: "tokens", reason: "Digests of the API tokens, and who made each." },
    Exemption {
        store: "ledger",
        reason: "Usage for budgets: a person's for this month and the last, others' for 25 months.",
    },
    Exemption { store: "ledger_backlog", reason: "Charges on their way into the ledger, for about a second." },
    Exemption { store: "reservations", reason: "What sends have reserved, deleted after about ten minutes." },
    Exemption {
        store: "audit",
        reason: "It has a window of its own, audit.retentionDays, which privacy-purge applies.",
    },
    Exemption { store: "installation", reason: "The salt of the pseudonyms that erasure leaves." },
    Exemption {
        store: "barred",
        reason: "Pseudonyms of people who were inactive when erased, until they have a user record.",
    },
    Exemption { store: "legal_holds", reason: "Each is kept until it is lifted." },
    Exemption { store: "content_keys", reason: "The ids of the keys that content may be under." },
    Exemption { store: "unsummed_weeks", reason: "What an upgrade has yet to sum up." },
    Exemption { store: "ledger_receipts", reason: "Times and hashes of charged calls, kept for 64 days." },
    Exemption { store: "gateway_requests", reason: "Hashes of gateway calls under way, deleted after two hours." },
    Exemption { store: "call_sightings", reason: "Ids and sizes of traced calls, naming nobody; kept for an hour." },
    Exemption { store: "retention_windows", reason: "One row for each category, with the window of its last purge." },
    Exemption { store: "remembered_settings", reason: "One row for each setting, with its last good value." },
    Exemption {
        store: "notifications",
        reason: "Kept until delivered, or for a day; then only an id, for a month at most.",
    },
    Exemption { store: "jobs", reason: "One row for each job." },
    Exemption { store: "job_runs", reason: "The last 200 runs of each job." },
    Exemption { store: "revisions", reason: "The counters that replicas poll." },
    Exemption { store: "__diesel_schema_migrations", reason: "The migrations that have been applied." },
];

/// The tables that a category's purge empties, what is derived from it included.
pub fn tables_of(category: Category) -> &'static [&'static str] {
    match category {
        Category::Conversation => &["conversations", "messages"],
        Category::AgentRun => &["runs", "run_events"],
        Category::Approval => &["runs", "run_events", "approvals"],
        Category::Telemetry => &["calls", "calls_backlog", "calls_rollups", "calls_pairs", "provider_pulses"],
        Category::Evaluation => &["evaluations"],
        Category::SkillAudit => &["skill_audit"],
        Category::Governance => {
            &["events", "events_backlog", "events_rollups", "events_pairs", "trails", "trail_entries"]
        }
    }
}
