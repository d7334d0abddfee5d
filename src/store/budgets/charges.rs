//! Charges calls, and settles their reservations, in the statement that stores them.

use chrono::{DateTime, TimeDelta, Utc};

use super::{accounts::AS_ARRAY, reservations::SLOT_OF_MADE_AT};
use crate::store::db::unnest::Unnest;

/// The longest that two months, and the difference between time zones, can be.
pub(super) const LONGEST_KEPT: TimeDelta = TimeDelta::days(63);
/// Both of a call's row.
pub(crate) const RECEIPT: &str = "occurred_at, hashtextextended(id, 0)";
pub(crate) const CHARGED_TOKENS: &str = "CASE WHEN cache_hit AND coalesce(cost, 0) = 0 THEN 0
    ELSE coalesce(input_tokens, 0)::bigint + coalesce(output_tokens, 0) END";

/// An older call has no receipt any more, so a resend of it could not be told from the first.
pub fn is_chargeable(occurred_at: DateTime<Utc>, now: DateTime<Utc>) -> bool {
    now - occurred_at < LONGEST_KEPT
}

/// A call from long ago must not free what a send has just reserved.
pub fn may_have_reserved(occurred_at: DateTime<Utc>, now: DateTime<Utc>) -> bool {
    now - occurred_at < TimeDelta::hours(1)
}

/// Common tables that charge the calls in `batch`. A receipt makes a resend free even where telemetry does not have
/// the call; an id that llmgov made up needs none. Without `is_new`, which picks the calls, a resend is an error.
pub(crate) fn charging(batch: &Unnest, is_new: Option<&str>, may_settle: bool) -> String {
    let (on_resend, is_due) = match is_new {
        Some(is_new) => (
            "ON CONFLICT DO NOTHING RETURNING occurred_at, receipt",
            format!("{is_new} AND (NOT has_given_id OR ({RECEIPT}) IN (SELECT * FROM receipts))"),
        ),
        None => ("", "true".to_owned()),
    };
    let receipts =
        batch.read_by(|rows| format!("SELECT {RECEIPT} FROM {rows} WHERE accounts IS NOT NULL AND has_given_id"));
    let due = |columns: &str| {
        batch.read_by(|rows| format!("SELECT {columns} FROM {rows} WHERE accounts IS NOT NULL AND {is_due}"))
    };
    let charging = format!(
        "receipts AS (INSERT INTO ledger_receipts (occurred_at, receipt) {receipts} {on_resend}),
         charged AS (INSERT INTO ledger_backlog (is_release, occurred_at, accounts, tokens, cost) {})",
        due(&format!("false, occurred_at, {AS_ARRAY}, {CHARGED_TOKENS}, cost"))
    );
    if !may_settle {
        return charging;
    }
    let settling = due("id, configuration, coalesce(actor, '') AS actor, settles");
    // A call settles the reservation with its id, or else the oldest open one of its actor and any configuration that it names.
    format!(
        "{charging}, settling AS (
             SELECT * FROM ({settling}) due WHERE settles AND EXISTS (SELECT 1 FROM reservations)
         ), own AS (
             DELETE FROM reservations WHERE id = ANY (ARRAY(SELECT id FROM settling)) RETURNING *
         ), oldest AS (
             DELETE FROM reservations WHERE id = ANY (ARRAY(
                 SELECT open.id
                 FROM (SELECT configuration, actor, count(*) FROM settling WHERE id NOT IN (SELECT id FROM own) GROUP BY 1, 2) wanted,
                 LATERAL (
                     SELECT id FROM reservations r
                     WHERE r.actor = wanted.actor AND r.configuration = coalesce(wanted.configuration, r.configuration)
                       AND made_at > now() - interval '10 minutes' AND id NOT IN (SELECT id FROM own)
                     ORDER BY made_at LIMIT wanted.count FOR UPDATE SKIP LOCKED
                 ) open
             )) RETURNING *
         ), released AS (
             INSERT INTO ledger_backlog (is_release, occurred_at, accounts, tokens, cost)
             SELECT true, {SLOT_OF_MADE_AT}, accounts, tokens, cost FROM (SELECT * FROM own UNION ALL SELECT * FROM oldest) settled
         )"
    )
}
