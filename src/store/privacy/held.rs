//! What the legal holds cover, as conditions on a table's rows. Whatever deletes stored data goes through here.

use diesel::sql_types::Bool;
use diesel_async::RunQueryDsl;

use super::ownership::{own_conversations, own_runs, own_trails};
use crate::store::{
    Connection, Result,
    db::{barrier::Fence, statement::statement},
};

pub const FENCE: Fence = Fence("legal_holds");
const ANY_HOLD: &str = "EXISTS (SELECT 1 FROM legal_holds)";

/// Goes on from a column. An array, so that an index on that column can be used.
fn named_as(subject: &str) -> String {
    format!("= ANY (ARRAY(SELECT h.{subject} FROM legal_holds h WHERE h.{subject} IS NOT NULL))")
}

/// A condition under which rows must stay as they are.
pub struct Held(String);

impl Held {
    /// The row itself is a held person's, or part of a held run or conversation.
    pub fn row_of(table: &str) -> Self {
        let [person, run, conversation] = ["actor", "run", "conversation"].map(named_as);
        let (runs, trails) = (own_runs(&person), own_trails(&person));
        Self(match table {
            "conversations" => format!("id {conversation} OR id IN ({})", own_conversations(&person)),
            "messages" => format!(
                "actor {person} OR conversation_id {conversation} OR conversation_id IN ({})",
                own_conversations(&person)
            ),
            "runs" => format!("id {run} OR id IN ({runs})"),
            "run_events" => format!("actor {person} OR run_id {run} OR run_id IN ({runs})"),
            "approvals" => format!("actor {person} OR decided_by {person} OR run {run} OR run IN ({runs})"),
            "trails" | "trail_entries" => format!("actor {person} OR run {run} OR run IN ({trails})"),
            "events" => format!("actor {person} OR run {run}"),
            "calls" | "skill_audit" => format!("actor {person}"),
            "ledger" => format!("spender = 'actor' AND id {person}"),
            _ => "false".to_owned(),
        })
    }

    /// The row is held, or something that would be deleted with it. An audit entry is about several things, and
    /// stays for each; that it gets a pseudonym for one of them takes nothing from the others.
    pub fn deletion_from(table: &str) -> Self {
        let [person, run, conversation] = ["actor", "run", "conversation"].map(named_as);
        let more = match table {
            "conversations" => format!("id IN (SELECT m.conversation_id FROM messages m WHERE m.actor {person})"),
            "runs" => format!("id IN (SELECT e.run_id FROM run_events e WHERE e.actor {person})"),
            "trails" => format!("run IN (SELECT d.run FROM trail_entries d WHERE d.actor {person})"),
            "audit" => format!(
                "subject {person} OR actor {person} OR target_kind = 'run' AND target {run}
                 OR target_kind = 'conversation' AND target {conversation}
                 OR target_kind = 'legalHold' AND target {}",
                named_as("id")
            ),
            _ => return Self::row_of(table),
        };
        Self(format!("{} OR {more}", Self::row_of(table).0))
    }

    /// Of all rows, if the person `$1` is held.
    pub fn person() -> Self {
        Self(format!("$1 {}", named_as("actor")))
    }

    pub fn or(self, other: Self) -> Self {
        Self(format!("{} OR {}", self.0, other.0))
    }

    /// Narrows `condition` to the rows that are held. Without holds, it reads none.
    pub fn among(&self, condition: &str) -> String {
        format!("({condition}) AND {ANY_HOLD} AND ({}) AND {}", self.0, FENCE.passed())
    }

    /// Narrows `condition` to the rows that are not. A hold that is placed meanwhile waits for the statement.
    pub fn sparing(&self, condition: &str) -> String {
        format!("({condition}) AND ({ANY_HOLD} AND ({})) IS NOT TRUE AND {}", self.0, FENCE.passed())
    }
}

pub async fn any_hold(connection: &mut Connection) -> Result<bool> {
    Ok(statement(format!("SELECT {ANY_HOLD}")).rows::<Bool>().get_result(connection).await?)
}
