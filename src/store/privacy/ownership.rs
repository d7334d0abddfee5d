//! Which conversations, runs and trails are one person's as a whole. Each function gives the SQL for their ids.
//! `is_them` goes on from a column that names a person, as `= $1` does.
//!
//! What was shared stays so after the others' erasure, or their anonymous rest would pass to whoever is left.

/// They are its only named actor.
pub fn own_conversations(is_them: &str) -> String {
    format!(
        "SELECT m.conversation_id FROM (SELECT DISTINCT conversation_id, actor FROM messages WHERE actor {is_them}) m
         JOIN conversations c ON c.id = m.conversation_id AND NOT c.was_shared
         WHERE NOT EXISTS (SELECT 1 FROM messages o WHERE o.conversation_id = m.conversation_id AND o.actor <> m.actor)"
    )
}

/// They are its actor, or it has none and its events name only them.
pub fn own_runs(is_them: &str) -> String {
    format!(
        "SELECT r.id FROM runs r WHERE r.actor {is_them} UNION
         SELECT e.run_id FROM (SELECT DISTINCT run_id, actor FROM run_events WHERE actor {is_them}) e
         JOIN runs r ON r.id = e.run_id AND r.actor IS NULL AND NOT r.was_shared
         WHERE NOT EXISTS (SELECT 1 FROM run_events o WHERE o.run_id = e.run_id AND o.actor <> e.actor)"
    )
}

/// It names nobody else, and its run is theirs or, if the run has no record, it names them.
pub fn own_trails(is_them: &str) -> String {
    format!(
        "SELECT t.run FROM trails t WHERE t.run IN (
             {} UNION
             SELECT d.run FROM trail_entries d WHERE d.actor {is_them} AND NOT EXISTS (SELECT 1 FROM runs r WHERE r.id = d.run)
         )
         AND (t.actor IS NULL OR t.actor {is_them})
         AND NOT EXISTS (SELECT 1 FROM trail_entries o WHERE o.run = t.run AND o.actor IS NOT NULL AND NOT o.actor {is_them})",
        own_runs(is_them)
    )
}
