//! A list with several filters reads only some hours, and still has every row.

use chrono::TimeDelta;
use itertools::Itertools;

use crate::support::{worlds::Dice, *};

/// Each field with its values. No row has the last value.
type Fields = [(&'static str, [&'static str; 3]); 5];

const CALLS: Fields = [
    ("configuration", ["a", "b", "x"]),
    ("provider", ["p", "q", "x"]),
    ("model", ["m", "m=n", "x"]),
    ("success", ["true", "false", "false"]),
    ("actor", ["u", "v", "x"]),
];
const EVENTS: Fields = [
    ("decision", ["tool_denied", "call_blocked", "content_filter"]),
    ("tool", ["t", "Ü", "x"]),
    ("source", ["systemPrompt", "skill:s", "snippet:x"]),
    ("observedOnly", ["true", "false", "false"]),
    ("dataClass", ["sourceCode", "editorContent", "publicContent"]),
];

fn value(text: &str) -> Value {
    text.parse().unwrap_or_else(|_| json!(text))
}

fn check(server: &Server, dice: &mut Dice, path: &str, fields: &Fields) {
    let all = server.all(&format!("{path}?since=30d"));
    for _ in 0..25 {
        let (count, skipped) = (1 + dice.below(3) as usize, dice.below(5) as usize);
        let wanted = fields.iter().cycle().skip(skipped).take(count);
        let wanted = wanted.map(|(field, values)| (*field, values[dice.pick(&[0, 0, 1, 1, 2])])).collect_vec();
        let rows =
            all.as_array().unwrap().iter().filter(|row| wanted.iter().all(|(field, it)| row[field] == value(it)));
        let query = format!("{path}?since=30d&limit=7&{}", serde_urlencoded::to_string(&wanted).unwrap());
        let (mut listed, mut page) = (Vec::new(), server.get(&query).ok());
        loop {
            listed.extend(page["items"].as_array().unwrap().clone());
            let Some(cursor) = page["nextCursor"].as_str() else { break };
            page = server.get(&format!("{query}&cursor={cursor}")).ok();
        }
        assert_eq!(listed, rows.cloned().collect_vec(), "{query}");
    }
}

#[test]
fn any_filters_give_the_matching_rows_before_and_after_aggregation() {
    let (server, mut dice) = (Server::start(""), Dice::new(3));
    let logs = [("/v1/telemetry/calls", &CALLS, call(json!({}))), ("/v1/governance/events", &EVENTS, json!({}))];
    for round in 0..3 {
        for (path, fields, base) in &logs {
            let row = |_| {
                let time = json!({"occurredAt": ago(TimeDelta::minutes(dice.below(5 * 24 * 60)))});
                let drawn = fields.iter().map(|(field, values)| (*field, value(values[usize::from(dice.chance(0.2))])));
                with(with(base.clone(), time), drawn.collect())
            };
            assert_eq!(server.post(path, (0..40).map(row).collect::<Value>()).ok()["accepted"], 40);
        }
        match round {
            1 => drop(server.post("/v1/jobs/privacy-purge/runs", json!({"days": 3})).ok()),
            2 => {
                let rebuild = ["migrate", "--rebuild-reports", "--database-url", &server.database.url];
                assert!(llmgov().args(rebuild).output().unwrap().status.success());
            }
            _ => {}
        }
        logs.iter().for_each(|(path, fields, _)| check(&server, &mut dice, path, fields));
    }
}
