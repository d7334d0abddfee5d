//! Takes from an agent's transcript what the person has typed, and what MCP tools have returned.
//!
//! Files and the output of commands stay on the developer's machine. The run's history already says that there were
//! any.

use std::{
    env,
    fs::File,
    io::{self, BufRead, BufReader, Read, Seek, SeekFrom},
    path::{Path, PathBuf},
};

use itertools::Itertools;
use memchr::{memchr, memmem, memrchr};
use serde_json::{Value, json};

use super::{agent::Agent, event::Event, tools::mcp_id};

/// Only the end of a longer transcript is read.
const MAX_FILE_BYTES: u64 = 64 << 20;
/// The newest lines of each kind are read, up to this size.
const MAX_KIND_BYTES: usize = 512 << 10;

/// A JSON line, with its position in the transcript.
type Line<'t> = (usize, &'t [u8]);

/// Returns `None` if there is no transcript to read, and rules then trust no value.
pub fn messages(agent: Agent, event: &Event, home: &Path) -> Option<Vec<Value>> {
    let path = match agent {
        Agent::Copilot => {
            let folder = env::var_os("COPILOT_HOME").map_or_else(|| home.join(".copilot"), PathBuf::from);
            folder.join("session-state").join(&event.session_id).join("events.jsonl")
        }
        _ => event.transcript_path.clone()?,
    };
    let (header, text, is_cut) = read(&path).ok()?;
    // The prompts of a subagent were written by a model.
    let kind = header["kind"].as_str().or(header["payload"]["thread_source"].as_str());
    let is_persons = kind.is_none_or(|kind| kind == "main" || kind == "user");
    let mut messages = if is_persons { prompts(agent, &text) } else { Vec::new() };
    let (results, is_complete) = mcp_results(agent, &text);
    messages.extend(results);
    // This makes conditions on the results unknown, where the missing ones could change their value.
    messages.extend((is_cut || !is_complete).then(|| json!({"type": "compaction"})));
    Some(messages)
}

/// Returns the first line, the end of the file, and whether anything before that is left out.
fn read(path: &Path) -> io::Result<(Value, Vec<u8>, bool)> {
    let length = Some(path.metadata()?).filter(|it| it.is_file()).ok_or(io::ErrorKind::InvalidInput)?.len();
    let (mut file, mut header) = (File::open(path)?, Vec::new());
    BufReader::new(&file).take(MAX_KIND_BYTES as u64).read_until(b'\n', &mut header)?;
    let start = file.seek(SeekFrom::Start(length.saturating_sub(MAX_FILE_BYTES)))?;
    let mut text = Vec::with_capacity((length - start) as usize);
    file.take(length - start).read_to_end(&mut text)?;
    Ok((parse(&header), text, start > 0))
}

fn parse(line: &[u8]) -> Value {
    serde_json::from_slice(line).unwrap_or_default()
}

/// Finds lines without parsing the others, which are most of a transcript.
fn lines_with<'t>(text: &'t [u8], needle: &'t str) -> impl Iterator<Item = Line<'t>> {
    let (finder, mut from) = (memmem::Finder::new(needle), 0);
    std::iter::from_fn(move || {
        let found = from + finder.find(&text[from..])?;
        let start = memrchr(b'\n', &text[..found]).map_or(0, |at| at + 1);
        from = memchr(b'\n', &text[found..]).map_or(text.len(), |at| found + at);
        Some((start, &text[start..from]))
    })
}

fn texts_of(content: &Value) -> Vec<&str> {
    let parts = content.as_array().into_iter().flatten();
    parts.filter_map(|part| part["text"].as_str()).chain(content.as_str()).collect()
}

fn prompts(agent: Agent, text: &[u8]) -> Vec<Value> {
    let (needles, of_results): (&[_], _) = match agent {
        Agent::Claude => (&[r#""type":"user""#], r#""tool_use_id":"#),
        Agent::Codex => (&[r#""type":"UserMessage""#, r#""type":"user_message""#], r#""call_id":"#),
        Agent::Gemini => (&[r#""type":"user""#], r#""functionResponse":"#),
        Agent::Copilot => (&[r#""type":"user.message""#], r#""toolCallId":"#),
    };
    let lines = needles.iter().flat_map(|needle| lines_with(text, needle)).sorted().rev();
    let mut bytes_left = MAX_KIND_BYTES;
    let fits = |(_, line): &Line| {
        let left = bytes_left.checked_sub(line.len()).filter(|_| memmem::find(line, of_results.as_bytes()).is_none());
        left.inspect(|left| bytes_left = *left).is_some()
    };
    let entries = lines.filter(fits).map(|(_, line)| parse(line)).collect_vec();
    // What an agent writes in the person's name, or adds to their prompt, begins with a tag.
    let before_tag = |text: &str| text.lines().take_while(|line| !line.trim_start().starts_with('<')).join("\n");
    let typed = entries.iter().rev().flat_map(|entry| typed_in(agent, entry)).map(before_tag);
    typed.filter(|text| !text.trim().is_empty()).map(|text| json!({"role": "user", "content": text})).collect()
}

fn typed_in(agent: Agent, entry: &Value) -> Vec<&str> {
    let (payload, data) = (&entry["payload"], &entry["data"]);
    let is_agents_own = ["isMeta", "isSidechain", "isCompactSummary"].iter().any(|flag| entry[flag] == true)
        || entry["origin"]["kind"].as_str().is_some_and(|kind| kind != "human")
        || entry["promptSource"] == "system"
        || !(entry["agentId"].is_null() && data["source"].is_null());
    match (agent, entry["type"].as_str()) {
        _ if is_agents_own => Vec::new(),
        (Agent::Claude, Some("user")) => texts_of(&entry["message"]["content"]),
        (Agent::Codex, Some("event_msg")) if payload["type"] == "user_message" => texts_of(&payload["message"]),
        (Agent::Codex, Some("event_msg")) if payload["item"]["type"] == "UserMessage" => {
            texts_of(&payload["item"]["content"])
        }
        // The parts after the first have the files that the prompt refers to.
        (Agent::Gemini, Some("user")) => {
            texts_of(entry.get("displayContent").unwrap_or(&entry["content"])).into_iter().take(1).collect()
        }
        (Agent::Copilot, Some("user.message")) => texts_of(&data["content"]),
        _ => Vec::new(),
    }
}

/// Returns the calls with their results in the shape of OpenAI Responses, and whether those are all.
fn mcp_results(agent: Agent, text: &[u8]) -> (Vec<Value>, bool) {
    let needle = match agent {
        Agent::Claude | Agent::Gemini => r#""name":"mcp_"#,
        Agent::Codex => r#""type":"McpToolCall""#,
        Agent::Copilot => r#""mcpServerName":"#,
    };
    let (mut found, mut bytes) = (indexmap::IndexMap::new(), 0);
    let is_complete = lines_with(text, needle).collect_vec().into_iter().rev().all(|(start, line)| {
        bytes += line.len();
        let entry = if bytes <= MAX_KIND_BYTES { parse(line) } else { Value::Null };
        for (id, tool, arguments) in calls_in(agent, &entry).into_iter().rev() {
            let output = lines_with(&text[start..], id).find_map(|(_, line)| {
                bytes += line.len();
                (bytes <= MAX_KIND_BYTES).then(|| output_in(agent, &parse(line), id))?
            });
            if let Some(output) = output {
                let call =
                    json!({"type": "function_call", "call_id": id, "name": tool, "arguments": arguments.to_string()});
                found.insert(
                    id.to_owned(),
                    [call, json!({"type": "function_call_output", "call_id": id, "output": output})],
                );
            }
        }
        bytes <= MAX_KIND_BYTES
    });
    (found.into_values().rev().flatten().collect(), is_complete)
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Lists the id, the tool and the arguments of each call of an MCP tool.
fn calls_in(agent: Agent, entry: &Value) -> Vec<(&str, String, &Value)> {
    let (calls, [id, name, arguments]): (Vec<_>, _) = match agent {
        Agent::Claude => (
            items(&entry["message"]["content"]).filter(|_| entry["type"] == "assistant").collect(),
            ["id", "name", "input"],
        ),
        Agent::Codex => (vec![&entry["payload"]["item"]], ["id", "tool", "arguments"]),
        Agent::Gemini => (items(&entry["toolCalls"]).collect(), ["id", "name", "args"]),
        Agent::Copilot => (vec![&entry["data"]], ["toolCallId", "toolName", "arguments"]),
    };
    let named = calls.into_iter().filter_map(|call| {
        let name = call[name].as_str()?;
        let name = call["server"].as_str().map_or(name.to_owned(), |server| format!("mcp__{server}__{name}"));
        Some((call[id].as_str()?, mcp_id(agent, &name)?, &call[arguments]))
    });
    named.collect()
}

/// Returns the result of a call, if this entry has it and it is no error.
fn output_in(agent: Agent, entry: &Value, id: &str) -> Option<String> {
    let output = match agent {
        Agent::Claude => {
            let result = items(&entry["message"]["content"])
                .find(|part| part["tool_use_id"] == id && part["is_error"] != true)?;
            &result["content"]
        }
        Agent::Codex => {
            let item = Some(&entry["payload"]["item"]).filter(|it| it["id"] == id && it["status"] == "completed")?;
            &item.get("result").filter(|result| result["isError"] != true)?["content"]
        }
        Agent::Gemini => {
            &items(&entry["toolCalls"]).find(|call| call["id"] == id && call["status"] == "success")?["resultDisplay"]
        }
        Agent::Copilot => {
            &Some(&entry["data"]).filter(|it| it["toolCallId"] == id && it["success"] == true)?["result"]["content"]
        }
    };
    Some(texts_of(output).join("\n"))
}
