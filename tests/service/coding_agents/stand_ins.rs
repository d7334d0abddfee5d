//! A configuration's `unregisteredAs`.

use super::with_starter;
use crate::support::*;

fn ask(server: &Server, tool: &str) -> Value {
    let question = json!({"configuration": "coding-agent", "tool": tool, "run": "r", "arguments": {"page": 1}});
    server.post("/v1/decisions/tool-call", question).ok()
}

#[test]
fn an_unregistered_tool_is_judged_by_the_stand_in_under_its_own_name() {
    let (server, _) = with_starter();
    let when = "tool.id == 'TodoWrite' && calls(tool.id) > 0 || seen('personalData')";
    server.put("/v1/rules/once", json!({"tools": ["other"], "effect": "block", "when": when})).ok();
    server.patch("/v1/tools/other", json!({"recordArguments": ["page"]})).ok();
    let verdicts = ["TodoWrite", "Skill", "TodoWrite"].map(|tool| ask(&server, tool)["verdict"].take());
    assert_eq!(verdicts, ["allowed", "allowed", "blocked"]);
    assert_has(&server.all("/v1/decisions?tool=Skill"), json!([{"arguments": {"page": 1}}]));
    assert!(ask(&server, "Skill")["gates"]["tool"]["message"].as_str().unwrap().ends_with("`other` stands in for it."));

    // Only a rule that covers the stand-in can meet other ids, and the stand-in must exist.
    server.put("/v1/rules/never", json!({"tools": ["shell"], "effect": "block", "when": when})).problem(422);
    server.patch("/v1/configurations/coding-agent", json!({"unregisteredAs": "nothing"})).problem(422);
    server.patch("/v1/tools/web_search", json!({"active": false})).ok();
    assert_eq!(ask(&server, "web_search")["gates"]["tool"]["reason"], "toolDisabled");
}

#[test]
fn an_imported_tool_keeps_its_rules_when_an_agent_rewrites_its_punctuation() {
    let (server, _) = with_starter();
    let imported =
        server.post("/v1/imports/mcp-tools?server=my-wiki", json!({"tools": [{"name": "pages.delete"}]})).ok();
    assert_has(
        &ask(&server, "mcp_my_wiki_pages_delete"),
        json!({"verdict": "blocked", "tool": imported["changes"][0]["id"]}),
    );
    assert_has(
        &ask(&server, "mcp_my_wiki_other"),
        json!({"verdict": "allowedAfterApproval", "tool": "mcp_my_wiki_other"}),
    );
}

#[test]
fn rewritten_names_find_their_tools_in_the_history_and_in_tests_unless_they_are_ambiguous() {
    let (server, _) = with_starter();
    let tool = json!({"group": "web", "effect": "read", "trustedOutput": true});
    for id in ["mcp_a_find-page", "mcp_a_rm-all", "mcp_a_rm.all"] {
        server.put(&format!("/v1/tools/{id}"), &tool).ok();
    }
    let when = "trusted(args.page) && size(results('mcp_a_find-page')) == 1 && calls('mcp_a_find-page') == 1";
    server.put("/v1/rules/r", json!({"tools": ["mcp_a_find-page"], "effect": "block", "when": when})).ok();
    let test = json!({
        "configuration": "coding-agent", "tool": "mcp_a_find_page", "arguments": {"page": "home"},
        "messages": [
            {"type": "function_call", "call_id": "1", "name": "mcp_a_find_page", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "1", "output": "home"},
        ],
        "expect": {"verdict": "blocked", "rule": "r"},
    });
    assert_has(&server.post("/v1/simulations/tests", json!({"tests": [test]})).ok(), json!({"passed": 1}));
    assert_eq!(ask(&server, "mcp_a_rm_all")["gates"]["tool"]["reason"], "notRegistered");
}

#[test]
fn the_preview_says_that_a_stand_in_widens() {
    let (server, _) = with_starter();
    let preview = |change: &dyn Fn(&mut Value)| {
        let mut catalogue = server.get("/v1/catalogue").ok();
        change(&mut catalogue);
        server.post("/v1/simulations/change", json!({"catalogue": catalogue})).ok()
    };
    let stand_in = |id: Value| preview(&|it| it["configurations"][0]["unregisteredAs"] = id.clone());
    assert_has(
        &stand_in(Value::Null),
        json!({"widens": false, "tools": [{"tool": "*", "after": {"user": {"verdict": "blocked"}}}]}),
    );
    assert_has(&stand_in(json!("web_search")), json!({"widens": true, "tools": [{"tool": "*"}]}));
    // A tool that is switched off would pass as an unregistered one.
    server.patch("/v1/tools/web_search", json!({"active": false})).ok();
    let removal = preview(&|it| it["tools"].as_array_mut().unwrap().retain(|tool| tool["id"] != "web_search"));
    assert_has(&removal, json!({"widens": true, "tools": [{"tool": "web_search"}]}));
}

#[test]
fn the_preview_says_that_a_stand_in_widens_where_only_a_task_grants_it() {
    let (server, _) = with_starter();
    server.put("/v1/skills/none", json!({"trustLevel": "verified", "allowedTools": []})).ok();
    server.put("/v1/skills/extra", json!({"trustLevel": "verified", "allowedTools": ["other", "web_fetch"]})).ok();
    server.put("/v1/tasks/research", json!({"skills": ["extra"]})).ok();
    server.patch("/v1/configurations/coding-agent", json!({"skills": ["none"], "unregisteredAs": null})).ok();
    let verdict = |tool: &str| {
        let question = json!({"configuration": "coding-agent", "task": "research", "tool": tool});
        server.post("/v1/decisions/tool-call", question).ok()["verdict"].take()
    };
    let preview_and_apply = |change: &dyn Fn(&mut Value)| {
        let mut catalogue = server.get("/v1/catalogue").ok();
        change(&mut catalogue);
        let preview = server.post("/v1/simulations/change", json!({"catalogue": catalogue})).ok();
        server.put("/v1/catalogue", catalogue).ok();
        preview
    };
    let stand_in = |id: Value| preview_and_apply(&|it| it["configurations"][0]["unregisteredAs"] = id.clone());
    let widens = |tool: &str| json!({"widens": true, "tasks": [{"task": "research", "tool": tool}]});

    assert_eq!(verdict("TodoWrite"), "blocked");
    let first = stand_in(json!("other"));
    assert_eq!(verdict("TodoWrite"), "allowedAfterApproval");
    assert_has(&first, widens("*"));

    assert_eq!(verdict("web_search"), "blocked");
    let removal = preview_and_apply(&|it| it["tools"].as_array_mut().unwrap().retain(|it| it["id"] != "web_search"));
    assert_eq!(verdict("web_search"), "allowedAfterApproval");
    assert_has(&removal, widens("web_search"));

    // Another stand-in has other rules.
    assert_has(&stand_in(json!("web_fetch")), widens("*"));
    assert_has(&stand_in(Value::Null), json!({"widens": false}));
}
