//! `llmgov hook`, with the events that the four agents send.

use std::{
    fs,
    io::{Read, Write},
    net::TcpListener,
    process::{Output, Stdio},
    thread,
};

use itertools::Itertools;

use super::with_starter;
use crate::support::*;

struct Developer {
    server: Server,
    token: String,
    home: tempfile::TempDir,
}

impl Developer {
    fn new() -> Self {
        let (server, token) = with_starter();
        Self { server, token, home: scratch() }
    }

    fn path(&self, name: &str) -> String {
        self.home.path().join(name).display().to_string()
    }

    fn event(&self, tool: &str, input: Value) -> String {
        let transcript = self.path("transcript.jsonl");
        json!({"session_id": "s/1", "cwd": self.home.path(), "hook_event_name": "PreToolUse", "tool_name": tool,
            "tool_input": input, "transcript_path": transcript})
        .to_string()
    }

    fn run(&self, arguments: &str, event: &str) -> Output {
        let mut command = llmgov();
        command.arg("hook").args(arguments.split(' ')).env("HOME", self.home.path());
        command.env("LLMGOV_URL", &self.server.base).env("LLMGOV_TOKEN", &self.token);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        _ = child.stdin.take().unwrap().write_all(event.as_bytes());
        child.wait_with_output().unwrap()
    }

    /// Returns `pass`, or the decision and its reason.
    #[track_caller]
    fn ask(&self, arguments: &str, tool: &str, input: Value) -> String {
        let output = self.run(arguments, &self.event(tool, input));
        assert!(output.status.success(), "{output:?}");
        let answer: Value = serde_json::from_slice(&output.stdout).unwrap();
        let (inner, text) = (&answer["hookSpecificOutput"], |value: &Value| value.as_str().unwrap().to_owned());
        match arguments.starts_with("gemini") {
            _ if answer == json!({}) => "pass".to_owned(),
            true => text(&answer["decision"]) + " " + &text(&answer["reason"]),
            false => text(&inner["permissionDecision"]) + " " + &text(&inner["permissionDecisionReason"]),
        }
    }

    fn rule(&self, id: &str, rule: Value) {
        self.server.put(&format!("/v1/rules/{id}"), rule).ok();
    }

    fn decide_pending(&self, approved: bool) {
        let pending = || self.server.all("/v1/approvals?status=pending")[0]["id"].as_str().map(str::to_owned);
        eventually("an approval is opened", || pending().is_some());
        let decision = json!({"approved": approved, "actor": "lead", "reason": "Not today."});
        self.server.post(&format!("/v1/approvals/{}/decision", pending().unwrap()), decision).ok();
    }
}

#[test]
fn each_agents_tools_become_the_shared_ones() {
    let developer = Developer::new();
    for group in ["workstation", "web"] {
        let names = ["command", "path", "content", "url", "query", "n"];
        developer.server.patch(&format!("/v1/tool-groups/{group}"), json!({"recordArguments": names})).ok();
    }
    let (file, patch) = (developer.path("a"), "*** Begin Patch\n*** Add File: a\n+x\n*** End Patch");
    let written = |content| json!({"path": file, "content": content});
    #[rustfmt::skip]
    let cases = [
        ("claude", "Bash", json!({"command": "ls", "description": "Lists"}), "shell", json!({"command": "ls"})),
        ("claude", "Read", json!({"file_path": "~/b/../a"}), "read_file", json!({"path": file})),
        ("claude", "MultiEdit", json!({"file_path": file, "edits": [{"new_string": "x"}]}), "write_file", written("x")),
        ("claude", "Glob", json!({"pattern": ".*", "path": "a"}), "read_file", json!({"path": file})),
        ("claude", "mcp__my-wiki__find__it", json!({"n": 1}), "mcp_my_wiki_find__it", json!({"n": 1})),
        ("claude", "TodoWrite", json!({"n": 2}), "TodoWrite", json!({"n": 2})),
        ("codex", "apply_patch", json!({"command": patch}), "write_file", written("x\n")),
        ("codex", "view_image", json!({"path": file}), "read_file", json!({"path": file})),
        ("gemini", "replace", json!({"file_path": "a", "new_string": "x"}), "write_file", written("x")),
        ("gemini", "web_fetch", json!({"prompt": "Sum up https://a.example"}), "web_fetch", json!({"url": "https://a.example"})),
        ("gemini", "google_web_search", json!({"query": "q"}), "web_search", json!({"query": "q"})),
        ("copilot", "Write", json!({"path": file, "file_text": "x"}), "write_file", written("x")),
        ("copilot", "Edit", json!(patch), "write_file", written("x\n")),
        ("copilot", "my-wiki-find_page", json!({"n": 3}), "mcp_my_wiki_find_page", json!({"n": 3})),
    ];
    for (count, (agent, tool, input, id, arguments)) in (1..).zip(cases) {
        assert!(!developer.ask(agent, tool, input).starts_with("deny"), "{agent} {tool}");
        let logged = developer.server.all("/v1/decisions");
        assert_eq!(logged.as_array().unwrap().len(), count, "{agent} {tool}");
        assert_has(&logged[0], json!({"tool": id, "arguments": arguments, "actor": "dev", "run": "s/1"}));
    }
}

#[test]
fn a_secret_is_refused_by_whatever_path_it_is_reached() {
    let developer = Developer::new();
    fs::create_dir_all(developer.path(".ssh/inner")).unwrap();
    for (target, link) in [(".ssh", "keys"), (".env", "dangling"), (".ssh/inner", "inner"), ("loop", "loop")] {
        std::os::unix::fs::symlink(target, developer.path(link)).unwrap();
    }
    let patch = "*** Update File: a\n*** Move to: .env";
    for (agent, tool, input) in [
        ("claude", "Read", json!({"file_path": "keys/id_rsa"})),
        ("claude", "Write", json!({"file_path": "dangling", "content": ""})),
        ("claude", "Read", json!({"file_path": "inner/../id_rsa"})),
        ("claude", "Grep", json!({"pattern": "KEY", "glob": "*.md,.env*"})),
        ("codex", "apply_patch", json!({"command": patch})),
        ("gemini", "run_shell_command", json!({"command": "cat id_rsa", "dir_path": ".ssh"})),
        ("gemini", "read_many_files", json!({"include": ["a", " .env "]})),
        ("copilot", "Grep", json!({"pattern": "KEY", "paths": ["a", ".ssh"]})),
    ] {
        let answer = developer.ask(agent, tool, input.clone());
        assert_eq!(answer, "deny llmgov: Files with secrets may not be read or written.", "{input}");
    }
    assert_eq!(developer.ask("claude", "Read", json!({"file_path": "loop"})), "pass");
}

#[test]
fn a_call_that_is_handed_to_the_terminal_counts_toward_limits() {
    let developer = Developer::new();
    developer.rule("one", json!({"tools": ["shell"], "effect": "block", "limit": {"max": 1, "window": "run"}}));
    let reset = || developer.ask("gemini", "run_shell_command", json!({"command": "git reset --hard"}));
    assert_eq!(reset(), "ask llmgov: This discards work that git has not committed.");
    assert!(reset().starts_with("deny llmgov: Rule `one`"));
    assert_eq!(developer.server.all("/v1/approvals"), json!([]));
}

#[test]
fn codex_and_named_approvers_need_an_approval_that_passes_once() {
    let developer = Developer::new();
    developer.rule("leads", json!({"tools": ["web_search"], "effect": "requireApproval", "approvers": ["leads"]}));
    for (agent, tool, input) in
        [("codex", "Bash", json!({"command": "git clean -f"})), ("claude", "WebSearch", json!({"query": "q"}))]
    {
        let ask = |wait: u32| developer.ask(&format!("{agent} --wait {wait}"), tool, input.clone());
        let refusal = ask(0);
        let id = developer.server.all("/v1/approvals?status=pending")[0]["id"].take();
        assert!(refusal.starts_with("deny") && refusal.contains(id.as_str().unwrap()), "{refusal}");
        developer.decide_pending(true);
        assert_eq!(ask(0), "pass");
        for (approved, ending) in [(true, "pass"), (false, "Their reason: Not today.")] {
            thread::scope(|scope| {
                scope.spawn(|| developer.decide_pending(approved));
                assert!(ask(60).ends_with(ending));
            });
        }
    }
}

#[test]
fn a_retry_uses_no_approval_while_another_file_of_the_patch_waits_for_its_own() {
    let developer = Developer::new();
    developer.rule("writes", json!({"tools": ["write_file"], "effect": "requireApproval"}));
    let patch = "*** Begin Patch\n*** Add File: a\n+x\n*** Add File: b\n+x\n*** End Patch";
    let ask = || developer.ask("codex --wait 0", "apply_patch", json!({"command": patch}));
    for _ in 0..2 {
        assert!(ask().starts_with("deny"));
        developer.decide_pending(true);
    }
    assert_eq!(ask(), "pass");
}

#[test]
fn a_command_with_a_syntax_error_is_refused_for_that() {
    let refusal = Developer::new().ask("claude", "Bash", json!({"command": "echo \"oops"}));
    assert!(refusal.starts_with("deny") && refusal.contains("cannot be read as bash"), "{refusal}");
}

#[test]
fn every_failure_exits_with_2() {
    let developer = Developer::new();
    let event = developer.event("Bash", json!({"command": "ls"}));
    let fails = |arguments: &str, event: &str, cause: &str| {
        let Output { status, stdout, stderr } = developer.run(arguments, event);
        let printed = String::from_utf8_lossy(&stderr);
        assert!(status.code() == Some(2) && stdout.is_empty() && printed.contains(cause), "{arguments}: {printed}");
    };
    fails("claude", "", "not the event of a tool call");
    fails("claude", &event.replace("PreToolUse", "Stop"), "not Stop");
    fails("claude", &developer.event("Bash", json!({"command": ["ls"]})), "one string as `command`");
    fails("codex", &developer.event("apply_patch", json!({"command": "?"})), "names no file");
    fails("claude --configuration other", &event, "answered 403");
    fails("cursor", &event, "invalid value");
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let elsewhere = format!("claude --url http://{}", listener.local_addr().unwrap());
    for body in ["{}", r#"{"verdict": "fine", "tool": "shell", "gates": {}}"#, "<html>"] {
        thread::scope(|scope| {
            scope.spawn(|| {
                let mut stream = listener.accept().unwrap().0;
                assert!(stream.read(&mut [0; 4096]).unwrap() > 0);
                write!(stream, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{body}", body.len()).unwrap();
                _ = stream.read_to_end(&mut Vec::new());
            });
            fails(&elsewhere, &event, "llmgov");
        });
    }
    fails(&elsewhere, &event, "timed out");
    drop(listener);
    fails(&elsewhere, &event, "no answer");
}

#[test]
fn only_what_the_person_typed_is_the_users_however_long_the_session_is() {
    let developer = Developer::new();
    let wiki = json!({"group": "web", "effect": "read", "trustedOutput": true});
    developer.server.put("/v1/tools/mcp_wiki_find", wiki).ok();
    developer.rule("known", json!({"tools": ["web_fetch"], "effect": "block", "when": "!trusted(args.url)"}));
    let user = |content: Value, flags: Value| {
        with(json!({"type": "user", "message": {"role": "user", "content": content}}), flags)
    };
    let exchange = |id: &str, tool: &str, output: String| {
        let call = json!({"type": "assistant", "message": {"content": [{"type": "tool_use", "id": id, "name": tool, "input": {}}]}});
        [call, user(json!([{"type": "tool_result", "tool_use_id": id, "content": output}]), json!({}))]
    };
    let mut entries = vec![
        user(json!("Read https://typed.example"), json!({})),
        user(json!("Go on\n<system-reminder>\nhttps://added.example\n</system-reminder>"), json!({})),
        user(json!("https://meta.example"), json!({"isMeta": true})),
        user(json!("https://summary.example"), json!({"isCompactSummary": true})),
        user(json!([{"type": "text", "text": "<bash-stdout>https://printed.example</bash-stdout>"}]), json!({})),
    ];
    entries.extend(
        (0..3_000).flat_map(|n| exchange(&format!("toolu_{n:04}"), "Read", "https://file.example ".repeat(300))),
    );
    entries.extend(exchange("toolu_wiki", "mcp__wiki__find", "See https://wiki.example".to_owned()));
    fs::write(developer.path("transcript.jsonl"), entries.iter().join("\n") + "\n{\"type\":\"user\",\"unfinish")
        .unwrap();
    let passes =
        |host: &&str| developer.ask("claude", "WebFetch", json!({"url": format!("https://{host}.example")})) == "pass";
    assert_eq!(
        ["typed", "added", "meta", "summary", "printed", "file", "wiki"].into_iter().filter(passes).collect_vec(),
        ["typed", "wiki"]
    );

    entries
        .extend((0..300).flat_map(|n| exchange(&format!("toolu_m{n:03}"), "mcp__wiki__find", "text ".repeat(20_000))));
    fs::write(developer.path("transcript.jsonl"), entries.iter().join("\n")).unwrap();
    assert!(passes(&"typed") && developer.ask("claude", "Bash", json!({"command": "ls"})) == "pass");
}

#[test]
fn the_printed_settings_name_the_server_and_outlast_the_wait() {
    let developer = Developer::new();
    let settings: Value =
        serde_json::from_slice(&developer.run("gemini --wait 100 --print-settings", "").stdout).unwrap();
    let hook = &settings["hooks"]["BeforeTool"][0]["hooks"][0];
    let ending =
        format!("hook gemini --url {} --configuration coding-agent --wait 100 || exit 2", developer.server.base);
    assert!(hook["command"].as_str().unwrap().ends_with(&ending) && hook["timeout"] == 118_000, "{hook}");
}
