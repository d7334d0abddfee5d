//! The one list of the places that name a person. A test fails for a table with an actor that is not on it.

use std::sync::LazyLock;

use super::place::{Erased, Parent, Place, Record, Shown, Taking};
use crate::store::{
    audit::pseudonym_sql,
    privacy::ownership::{own_conversations, own_runs, own_trails},
    retention::purge::Change::{self, Delete, Set},
    telemetry::{calls::CALL_SUMS, events::EVENT_SUMS},
};

const THEM: &str = "= $1";
const NAMED: &str = "actor = $1";

/// In the order of erasure: a place comes before those that say whose its rows are, and before those that work on
/// its rows writes to.
pub static PLACES: LazyLock<Vec<Place>> = LazyLock::new(|| {
    [access(), approvals(), trails(), runs(), conversations(), usage(), records()].into_iter().flatten().collect()
});

/// All tables that may name a person. A legal hold that does is not erased: it stops the erasure.
pub fn tables() -> impl Iterator<Item = &'static str> {
    PLACES.iter().map(|place| place.table).chain(["legal_holds"])
}

fn place(
    table: &'static str,
    theirs: impl Into<String>,
    taking: Taking,
    shown: Shown,
    tally: fn(&mut Erased) -> Option<&mut i64>,
) -> Place {
    Place { table, theirs: theirs.into(), taking, shown, tally }
}

fn mention(table: &'static str, theirs: &str, change: Change, [role, id, time, detail]: [&'static str; 4]) -> Place {
    place(table, theirs, Taking::Rows(change), Shown::Mention { role, id, time, detail }, |it| Some(&mut it.mention))
}

fn unlisted(table: &'static str, theirs: &str, taking: Taking) -> Place {
    place(table, theirs, taking, Shown::Not, |_| None)
}

/// Puts the person's pseudonym into `column`, and makes the `further` changes.
fn renaming(column: &str, further: &str) -> Change {
    Set(format!("{column} = {}{further}", pseudonym_sql("$1")))
}

fn access() -> Vec<Place> {
    let (revoking, history) = (", revoked_at = coalesce(revoked_at, now())", "kind = 'users' AND id = $1");
    vec![
        mention("tokens", NAMED, renaming("actor", revoking), ["actor", "id", "created_at", "name"]),
        mention("tokens", "creator_actor = $1", renaming("creator_actor", ""), ["author", "id", "created_at", "NULL"]),
        place("catalogue_records", history, Taking::UserRecord, Shown::Listed, |it| Some(&mut it.user)),
        // A replica that finds a gap in the history reads the whole catalogue again.
        place("catalogue_changes", history, Taking::Rows(Delete), Shown::Listed, |it| Some(&mut it.catalogue_history)),
    ]
}

/// One that another person decided, or that is in another's run, stays as their record, and can no longer be used.
/// One that the person decided keeps its status: a rejection still blocks, and a pseudonym's consent counts for nothing.
fn approvals() -> Vec<Place> {
    let (runs, trails, pseudonym) = (own_runs(THEM), own_trails(THEM), pseudonym_sql("$1"));
    let asked = format!(
        "id IN (SELECT a.id FROM approvals a WHERE a.actor = $1
                UNION SELECT a.id FROM approvals a WHERE a.actor IS NULL AND a.run IN ({runs}))"
    );
    let their_runs = format!("SELECT run FROM approvals WHERE {asked}");
    let concerns_others = format!(
        "(coalesce(decided_by, $1) <> $1 OR run IS NOT NULL AND run IN (
              SELECT r.id FROM runs r WHERE r.id IN ({their_runs}) AND r.id NOT IN ({runs}) UNION
              SELECT t.run FROM trails t WHERE t.run IN ({their_runs}) AND t.run NOT IN ({trails})
          ))"
    );
    let emptied = Set(format!(
        "actor = CASE WHEN actor = $1 THEN {pseudonym} END, run = CASE WHEN run NOT IN ({runs}) THEN run END,
         arguments = NULL, call_digest = NULL, claimed_groups = '{{}}',
         decided_by = CASE WHEN decided_by = $1 THEN {pseudonym} ELSE decided_by END,
         status = CASE WHEN status = 'pending' THEN 'expired' ELSE status END,
         expires_at = least(expires_at, now())"
    ));
    let requested = |theirs, change| {
        let shown = Shown::Whole(Record::Approval, "id");
        place("approvals", format!("{asked} AND {theirs}"), Taking::Rows(change), shown, |it| Some(&mut it.approval))
    };
    let decision = "CASE status WHEN 'rejected' THEN 'rejected ' ELSE 'approved ' END || tool";
    vec![
        requested(format!("NOT {concerns_others}"), Delete),
        requested(concerns_others, emptied),
        mention(
            "approvals",
            &format!("decided_by = $1 AND NOT {asked}"),
            renaming("decided_by", ", claimed_groups = '{}'"),
            ["approver", "id", "decided_at", decision],
        ),
    ]
}

/// A trail that names anyone else keeps its counts, so that the rules still know what the run has seen.
fn trails() -> Vec<Place> {
    let own = format!("run IN ({})", own_trails(THEM));
    // Also where their run's record said whose it was, or the trail would pass to whoever is left in it.
    let heads = format!(
        "run IN (SELECT t.run FROM trails t WHERE t.actor = $1 UNION {}) AND actor IS DISTINCT FROM {}",
        own_runs(THEM),
        pseudonym_sql("$1")
    );
    let with_head = Parent { table: "trails", key: "run", reference: "run", children: "true", change: Delete };
    let entries =
        |theirs, taking, shown| place("trail_entries", theirs, taking, shown, |it| Some(&mut it.run_decision));
    vec![
        entries(own.clone(), Taking::Within { parent: with_head, rows: Delete }, Shown::Whole(Record::Trail, "run")),
        entries(
            format!("{NAMED} AND NOT {own}"),
            Taking::Rows(renaming("actor", "")),
            Shown::Part(Record::Trail, "run"),
        ),
        unlisted("trails", &heads, Taking::Rows(renaming("actor", ""))),
    ]
}

fn runs() -> Vec<Place> {
    let own = own_runs(THEM);
    let whole = |state, tally| {
        place(
            "runs",
            format!("id IN ({own}) AND {state}"),
            Taking::Rows(Delete),
            Shown::Whole(Record::Run, "id"),
            tally,
        )
    };
    let parent = Parent {
        table: "runs",
        key: "id",
        reference: "run_id",
        children: NAMED,
        change: Set("was_shared = true".into()),
    };
    vec![
        whole("ended_at IS NULL", |it| Some(&mut it.approval)),
        whole("ended_at IS NOT NULL", |it| Some(&mut it.agent_run)),
        place(
            "run_events",
            format!("{NAMED} AND run_id NOT IN ({own})"),
            Taking::Within { parent, rows: Set("actor = NULL, content = NULL".into()) },
            Shown::Part(Record::Run, "run_id"),
            |it| Some(&mut it.run_event),
        ),
    ]
}

fn conversations() -> Vec<Place> {
    let (own, record) = (own_conversations(THEM), Record::Conversation);
    let recounted = "was_shared = true, (message_count, started_at, last_message_at) = (
        SELECT count(*), coalesce(min(m.occurred_at), started_at), coalesce(max(m.occurred_at), last_message_at)
        FROM messages m WHERE m.conversation_id = conversations.id AND m.actor IS DISTINCT FROM $1
    )";
    let parent = Parent {
        table: "conversations",
        key: "id",
        reference: "conversation_id",
        children: NAMED,
        change: Set(recounted.into()),
    };
    vec![
        place("conversations", format!("id IN ({own})"), Taking::Rows(Delete), Shown::Whole(record, "id"), |it| {
            Some(&mut it.conversation)
        }),
        place(
            "messages",
            format!("{NAMED} AND conversation_id NOT IN ({own})"),
            Taking::Within { parent, rows: Delete },
            Shown::Part(record, "conversation_id"),
            |it| Some(&mut it.message),
        ),
    ]
}

fn usage() -> Vec<Place> {
    let quarters = "spender = 'actor' AND id = $1 AND book = 'quarter'";
    vec![
        place("skill_audit", NAMED, Taking::Rows(Delete), Shown::Listed, |it| Some(&mut it.skill_audit)),
        place("calls", NAMED, Taking::Log(&CALL_SUMS), Shown::Listed, |it| Some(&mut it.telemetry)),
        place("events", NAMED, Taking::Log(&EVENT_SUMS), Shown::Listed, |it| Some(&mut it.governance)),
        mention("reservations", NAMED, Delete, ["actor", "id", "made_at", "configuration"]),
        place("ledger", quarters, Taking::Ledger, Shown::Listed, |it| Some(&mut it.ledger)),
        unlisted("ledger_backlog", "'actor:' || $1 = ANY (accounts)", Taking::Ledger),
    ]
}

/// What they did, and what was done with their data, stays on record under the pseudonym.
fn records() -> Vec<Place> {
    // An app may have made the id of a run or a conversation from theirs.
    let in_target = format!(
        ", target = CASE WHEN target_kind IN ('run', 'conversation', 'legalHold') THEN replace(target, $1, {}) ELSE target END",
        pseudonym_sql("$1")
    );
    let entry = |role| [role, "id", "occurred_at", "action"];
    let is_export = "action IN ('actor.exported', 'actor.erased')";
    vec![
        mention("notifications", "$1 = ANY (people)", Delete, ["subject", "id", "created_at", "body::json ->> 'type'"]),
        mention("catalogue_revisions", NAMED, renaming("actor", ""), ["author", "revision", "changed_at", "NULL"]),
        mention(
            "audit",
            &format!("subject = $1 AND NOT {is_export}"),
            renaming("subject", &in_target),
            entry("subject"),
        ),
        mention("audit", &format!("{NAMED} AND NOT {is_export}"), renaming("actor", ""), entry("author")),
        unlisted("audit", "subject = $1", Taking::Rows(renaming("subject", ""))),
        unlisted("audit", NAMED, Taking::Rows(renaming("actor", ""))),
    ]
}
