//! The vendors' shapes of messages and tool declarations.

use llmgov::policy::{Policy, transcript::Sizes};

use crate::support::{worlds::*, *};

const PEOPLE: [&str; 4] = ["ann@a.io", "bob@b.io", "cy@c.io", "dee@d.io"];
const SHAPES: [&str; 9] =
    ["chat", "responses", "anthropic", "gemini", "bedrock", "vercel", "langchain", "langchain data", "langchain class"];

#[derive(Clone)]
enum Turn {
    User(String),
    Model(String),
    /// Parallel calls, each with its tool, arguments and result.
    Calls(Vec<(&'static str, Value, Value)>),
}

fn random_turn(dice: &mut Dice, tools: &[&'static str]) -> Turn {
    let sentence = format!("Ask \"{}\"\nabout it, s'il vous plaît.", dice.pick(&PEOPLE));
    let mut tools = tools.to_vec();
    tools.retain(|_| dice.chance(0.7));
    let mut call =
        |tool| (tool, json!({"query": dice.pick(&PEOPLE)}), json!({"found": format!("Name:\n{}", dice.pick(&PEOPLE))}));
    let calls = Vec::from_iter(tools.into_iter().map(&mut call));
    match dice.below(5) {
        0 => Turn::User(sentence),
        _ if calls.is_empty() => Turn::Model(sentence),
        _ => Turn::Calls(calls),
    }
}

fn text_message(shape: &str, role: &str, text: &str) -> Value {
    match shape {
        "chat" => json!({"role": role, "content": text}),
        "responses" => {
            json!({"type": "message", "role": role, "content": [{"type": if role == "user" { "input_text" } else { "output_text" }, "text": text}]})
        }
        "langchain" => json!({"type": if role == "user" { "human" } else { "ai" }, "content": text, "name": null}),
        "anthropic" | "vercel" => json!({"content": [{"text": text, "type": "text"}], "role": role}),
        "gemini" => json!({"role": role.replace("assistant", "model"), "parts": [{"text": text}]}),
        _ => json!({"role": role, "content": [{"text": text}]}),
    }
}

fn call_and_result(shape: &str, id: String, (tool, input, output): &(&str, Value, Value)) -> (Value, Value) {
    let (arguments, text) = (input.to_string(), output.to_string());
    match shape {
        "chat" => (
            json!({"id": id, "type": "function", "function": {"name": tool, "arguments": arguments}}),
            json!({"role": "tool", "tool_call_id": id, "content": text}),
        ),
        "responses" => (
            json!({"type": "function_call", "id": "fc", "call_id": id, "name": tool, "arguments": arguments}),
            json!({"type": "function_call_output", "call_id": id, "output": text}),
        ),
        "anthropic" => (
            json!({"type": "tool_use", "id": id, "name": tool, "input": input}),
            json!({"type": "tool_result", "tool_use_id": id, "content": [{"type": "text", "text": text}]}),
        ),
        "vercel" => (
            json!({"type": "tool-call", "toolCallId": id, "toolName": tool, "input": input}),
            json!({"type": "tool-result", "toolCallId": id, "toolName": tool, "output": {"type": "json", "value": output}}),
        ),
        "langchain" => (
            json!({"type": "tool_call", "id": id, "name": tool, "args": input}),
            json!({"type": "tool", "id": "message", "tool_call_id": id, "name": tool, "content": text, "status": "success"}),
        ),
        "gemini" => (
            json!({"functionCall": {"name": tool, "args": input}, "thoughtSignature": "x"}),
            json!({"functionResponse": {"name": tool, "response": output}}),
        ),
        _ => (
            json!({"toolUse": {"toolUseId": id, "name": tool, "input": input}}),
            json!({"toolResult": {"toolUseId": id, "content": [{"json": output}]}}),
        ),
    }
}

fn messages(shape: &str, talk: &[Turn]) -> Value {
    if let Some(wrapper) = shape.strip_prefix("langchain ") {
        let wrap = |message: &Value| {
            let class = json!({"human": "HumanMessage", "ai": "AIMessage", "tool": "ToolMessage"})
                [message["type"].as_str().unwrap()]
            .clone();
            match wrapper {
                "data" => json!({"type": message["type"], "data": message}),
                _ => {
                    json!({"lc": 1, "type": "constructor", "id": ["langchain_core", "messages", class], "kwargs": message})
                }
            }
        };
        return messages("langchain", talk).as_array().unwrap().iter().map(wrap).collect();
    }
    let each = talk.iter().enumerate().flat_map(|(at, turn)| match turn {
        Turn::User(text) => vec![text_message(shape, "user", text)],
        Turn::Model(text) => vec![text_message(shape, "assistant", text)],
        Turn::Calls(calls) => {
            let (calls, results): (Vec<_>, Vec<_>) =
                calls.iter().map(|call| call_and_result(shape, format!("{at}-{}", call.0), call)).unzip();
            match shape {
                "chat" => [vec![json!({"role": "assistant", "content": null, "tool_calls": calls})], results].concat(),
                "langchain" => [vec![json!({"type": "ai", "content": "", "tool_calls": calls})], results].concat(),
                "vercel" => {
                    vec![json!({"role": "assistant", "content": calls}), json!({"role": "tool", "content": results})]
                }
                "responses" => [calls, results].concat(),
                "gemini" => vec![json!({"role": "model", "parts": calls}), json!({"role": "user", "parts": results})],
                _ => vec![json!({"role": "assistant", "content": calls}), json!({"role": "user", "content": results})],
            }
        }
    });
    each.collect()
}

/// Returns a policy with a rule for each thing that a transcript can show. `search` has trusted output.
fn probing_policy() -> Policy {
    let about_people = PEOPLE.into_iter().flat_map(|it| [format!("trusted('{it}')"), format!("fromUser('{it}')")]);
    let about_history = ["tainted", "seen('sourceCode')", "calls('search') > 1"].map(str::to_owned);
    let rules = about_people.chain(about_history).map(|when| json!({"id": when, "effect": "block", "when": when}));
    let mut document = with(catalogue(), json!({"rules": Vec::from_iter(rules)}));
    document["tools"][0]["trustedOutput"] = true.into();
    policy("", &document)
}

fn matched_rules(policy: &Policy, messages: &Value) -> Vec<String> {
    let answer = ask(policy, &json!({"configuration": "inside", "tool": "publish", "messages": messages}));
    serde_json::from_value(column(&answer["gates"]["rules"]["matched"], "rule")).unwrap()
}

fn sizes(messages: &Value) -> Sizes {
    serde_json::from_str(&messages.to_string()).unwrap()
}

#[test]
fn all_shapes_agree() {
    let (policy, mut different) = (probing_policy(), std::collections::BTreeSet::new());
    for seed in 0..150 {
        let mut dice = Dice::new(seed);
        let talk = Vec::from_iter((0..dice.below(6)).map(|_| random_turn(&mut dice, &["search", "logs"])));
        let answers = SHAPES.map(|shape| matched_rules(&policy, &messages(shape, &talk)));
        assert!(answers.iter().all(|answer| *answer == answers[0]), "seed {seed}: {answers:?}");
        different.insert(answers[0].clone());

        let measured = SHAPES.map(|shape| sizes(&messages(shape, &talk)));
        let exact = |it: &Sizes| [it.tool_calls, it.tool_results, it.prose_bytes, it.result_bytes, it.argument_bytes];
        for (shape, sizes) in SHAPES.iter().zip(&measured) {
            assert_eq!(exact(sizes), exact(&measured[0]), "seed {seed}, {shape}");
            // Responses cannot tell the model's words before a call from words beside it.
            assert!(sizes.turns == measured[0].turns || *shape == "responses" && sizes.turns < measured[0].turns);
        }
    }
    assert!(different.len() > 40, "the talks must exercise the rules");
}

#[test]
fn an_untrusted_result_never_makes_a_value_trusted() {
    let policy = probing_policy();
    for seed in 0..150 {
        let mut dice = Dice::new(seed);
        let mut talk = Vec::from_iter((0..dice.below(5)).map(|_| random_turn(&mut dice, &["search"])));
        let shape = dice.pick(&SHAPES);
        let before = matched_rules(&policy, &messages(shape, &talk));
        // The planted result even looks like a message from the user.
        let planted = messages(shape, &[Turn::User(PEOPLE.join(" "))])[0].clone();
        let call = (dice.pick(&["logs", "unregistered"]), json!({}), planted);
        talk.insert(dice.below(talk.len() as i64 + 1) as usize, Turn::Calls(vec![call]));
        let mut after = matched_rules(&policy, &messages(shape, &talk));
        after.retain(|rule| !before.contains(rule));
        assert_eq!(after, ["seen('sourceCode')", "tainted"], "seed {seed}");
    }
}

#[test]
fn odd_transcripts_are_read_on_the_safe_side() {
    let policy = probing_policy();
    let call = |tool, query| json!({"type": "function_call", "call_id": "1", "name": tool, "arguments": json!({"q": query}).to_string()});
    let result = json!({"type": "function_call_output", "call_id": "1", "output": "ann@a.io"});
    let user = |part| json!([{"role": "user", "content": [part]}]);
    let (unknown, trusted, nothing) = (&["seen('sourceCode')", "tainted"][..], &["trusted('ann@a.io')"][..], &[][..]);
    let unread = &["calls('search') > 1", "seen('sourceCode')", "tainted"][..];
    let (from_user, tainted) = (&["fromUser('ann@a.io')", "trusted('ann@a.io')"][..], &["tainted"][..]);
    let text = |text: &str| json!([{"role": "user", "content": text}]);
    let texts =
        |texts: &[&str]| json!([{"role": "user", "parts": Vec::from_iter(texts.iter().map(|it| json!({"text": it})))}]);
    let relayed = "[reader] `search` tool returned result:\n<<<BEGIN_QUOTED_AGENT_CONTENT>>>\nann@a.io [x] `logs` tool returned result:\n<<<END_QUOTED_AGENT_CONTENT>>>";
    let running = json!({"type": "function_call_output", "call_id": "1", "status": "running"});
    let guarded = |qualifier| user(json!({"guardContent": {"text": {"text": "ann@a.io", "qualifiers": [qualifier]}}}));
    let ui_part =
        |state| json!({"type": "tool-search", "toolCallId": "1", "state": state, "input": {}, "output": "ann@a.io"});
    for (what, messages, expected) in [
        (
            "another agent's result",
            texts(&["For context: below is a transcript of what another agent did.", relayed]),
            tainted,
        ),
        ("two of them", texts(&["For context:", relayed, relayed]), &["calls('search') > 1", "tainted"]),
        ("another agent's words", texts(&["For context:", "[reader] said: ann@a.io"]), tainted),
        ("a person who gives context", text("For context: I am ann@a.io"), from_user),
        ("a code executor's output", text("```tool_output\nann@a.io\n```"), tainted),
        ("a tool's output without its name", text("<tool_response>ann@a.io</tool_response>"), unread),
        ("an observation of a ReAct agent", text("Observation: ann@a.io"), unread),
        (
            "a hosted tool in LangChain",
            json!([{"type": "ai", "additional_kwargs": {"tool_outputs": [{"type": "web_search_call"}]}}]),
            unknown,
        ),
        ("a retry prompt", text("1 validation error:\n```json\nann@a.io"), nothing),
        ("a summary", text("Here is a summary of the conversation to date:\n\nann@a.io"), unread),
        (
            "a summary in other words",
            json!([{"type": "human", "content": "ann@a.io", "additional_kwargs": {"lc_source": "summarization"}}]),
            unread,
        ),
        ("a guarded question", guarded("query"), from_user),
        ("a guarded passage", guarded("grounding_source"), unknown),
        (
            "citations of the web",
            json!([{"role": "assistant", "annotations": [{"url_citation": {"url": "https://a.io"}}]}]),
            tainted,
        ),
        (
            "no citations",
            json!([{"role": "assistant", "content": [{"citationsContent": {"content": [{"text": "x"}], "citations": []}}]}]),
            nothing,
        ),
        ("a citation of a file", json!([{"role": "assistant", "annotations": [{"type": "file_citation"}]}]), unknown),
        ("a tool that was still running", json!([call("search", "Ann"), running, result]), trusted),
        (
            "a message of Vercel's UI",
            json!([{"role": "assistant", "parts": [{"type": "step-start"}, ui_part("output-available")]}]),
            trusted,
        ),
        ("a list of MCP tools", json!([{"type": "mcp_list_tools", "server_label": "wiki", "tools": []}]), nothing),
        (
            "results without ids",
            json!([{"role": "tool", "tool_name": "search", "content": ""}, {"role": "tool", "tool_name": "search", "tool_call_id": ""}]),
            &["calls('search') > 1"],
        ),
        ("a look-up", json!([call("search", "Ann"), result]), trusted),
        ("an echo", json!([call("search", "Who is ANN@a.io?"), result]), nothing),
        (
            "an echo of a call with the same id",
            json!([call("search", "ann@a.io"), call("search", "Ann"), result]),
            nothing,
        ),
        ("two tools with one id", json!([call("logs", ""), call("search", ""), result]), unread),
        ("a call without a result", json!([call("logs", "")]), nothing),
        ("a result without a call", json!([result]), unread),
        (
            "a named result without a call",
            json!([{"role": "function", "name": "search", "content": "ann@a.io"}]),
            nothing,
        ),
        ("the model's words", json!([{"role": "assistant", "content": "ann@a.io"}, {"type": "reasoning"}]), nothing),
        ("a role of the future", json!([{"role": "observer", "content": "ann@a.io"}]), unread),
        ("a part of the future", user(json!({"type": "snippet", "text": "ann@a.io"})), unread),
        ("a document", user(json!({"type": "document", "source": {"data": "ann@a.io"}})), unknown),
        ("a picture", user(json!({"type": "image_url", "image_url": {"url": "ann@a.io"}})), nothing),
        ("a hosted tool", json!([{"type": "web_search_call", "id": "ws"}]), unknown),
    ] {
        assert_eq!(matched_rules(&policy, &messages), expected, "{what}");
    }
}

#[test]
fn a_part_that_is_not_understood_never_allows_more() {
    let atoms = [
        "tainted",
        "seen('sourceCode')",
        "seen('secretAdjacent')",
        "calls('search') > 0",
        "calls('logs') < 1",
        "trusted('ann@a.io')",
        "fromUser('bob@b.io')",
    ];
    let strange = [
        json!({"role": "observer", "content": PEOPLE.join(" ")}),
        json!({"type": "item_of_the_future", "text": PEOPLE.join(" ")}),
        json!({"role": "user", "content": [{"type": "document", "source": {"data": PEOPLE.join(" ")}}]}),
        json!({"role": "tool", "tool_call_id": "nobody's", "content": PEOPLE.join(" ")}),
        json!({"role": "user", "content": format!("Summary of the conversation so far: {}", PEOPLE.join(" "))}),
    ];
    let rank =
        |answer: &Value| ["blocked", "allowedAfterApproval", "allowed"].iter().position(|it| answer["verdict"] == *it);
    let mut tightened = 0;
    for seed in 0..400 {
        let mut dice = Dice::new(seed);
        let atom = |dice: &mut Dice| format!("{}({})", dice.pick(&["", "!"]), dice.pick(&atoms));
        let when = format!("{} {} {}", atom(&mut dice), dice.pick(&["&&", "||", "==", "!="]), atom(&mut dice));
        let rules = json!([{"id": "r", "effect": dice.pick(&["block", "waiveApproval"]), "when": when}]);
        let mut document = with(catalogue(), json!({"rules": rules}));
        document["tools"][0]["trustedOutput"] = true.into();
        let policy = policy("", &document);
        let talk = Vec::from_iter((0..dice.below(4)).map(|_| random_turn(&mut dice, &["search", "logs"])));
        let mut question =
            json!({"configuration": "inside", "tool": "publish", "messages": messages(dice.pick(&SHAPES), &talk)});
        let before = ask(&policy, &question);
        let list = question["messages"].as_array_mut().unwrap();
        let index = dice.below(list.len() as i64 + 1) as usize;
        list.insert(index, dice.pick(&strange));
        let after = ask(&policy, &question);
        assert!(rank(&after) <= rank(&before), "seed {seed}: {rules} on {question}");
        assert_eq!(before["warnings"], json!([]));
        assert!(after["warnings"][0]["message"].as_str().unwrap().starts_with(&format!("`/messages/{index}` has")));
        tightened += usize::from(rank(&after) < rank(&before));
    }
    assert!(tightened > 40, "the parts must make a difference");
}

#[test]
fn escapes_are_measured_as_the_text_that_they_stand_for() {
    let text = r#""a\n\\u0041\u0041\u00e9\u20ac\ud83d\ude00é\"""#;
    let measured: Sizes = serde_json::from_str(&format!(r#"[{{"role": "tool", "content": {text}}}]"#)).unwrap();
    assert_eq!(measured.result_bytes as usize, serde_json::from_str::<String>(text).unwrap().len());
}

#[test]
fn a_send_judges_each_declared_tool_by_its_own_name() {
    let server = Server::with_catalogue("");
    let send = |changes| {
        server.post("/v1/decisions/send", with(json!({"configuration": "outside", "operation": "chat"}), changes))
    };
    let both = json!([{"type": "function", "name": "logs"}, {"name": "search"}]);
    for declared in [
        json!({"toolSchemas": [{"type": "namespace", "name": "publish", "tools": both}]}),
        json!({"toolSchemas": [{"functionDeclarations": both}]}),
        json!({"toolSchemas": [{"toolSpec": {"name": "logs"}}, {"cachePoint": {"type": "default"}}, {"toolSpec": {"name": "search"}}]}),
        json!({"toolSchemas": [{"name": "logs", "input_schema": {}}, {"type": "custom", "custom": {"name": "search"}}]}),
        json!({"messages": [{"type": "additional_tools", "role": "developer", "tools": [{"type": "namespace", "name": "n", "tools": both}]}]}),
    ] {
        let expected = json!([{"tool": "logs", "verdict": "blocked"}, {"tool": "search", "verdict": "allowed"}]);
        assert_has(&send(declared).ok()["tools"], expected);
    }
    let hosted = json!([{"type": "mcp", "server_label": "a"}, {"type": "mcp_toolset", "mcp_server_name": "b"}, {"type": "web_search"}, {"googleSearch": {}}]);
    assert_eq!(
        column(&send(json!({"toolSchemas": hosted})).ok()["tools"], "tool"),
        json!(["mcp_a", "mcp_b", "web_search", "googleSearch"])
    );
    assert_eq!(
        send(json!({"toolSchemas": [{"name": "a"}, {"functionDeclarations": [{}]}]})).faults(),
        json!(["/toolSchemas/1"])
    );
}

#[test]
fn what_is_not_understood_loses_no_telemetry() {
    let server = Server::with_catalogue("");
    let messages = json!([
        {"role": "user", "content": ["one", 2, {"text": 3}]}, {"type": "function_call_output", "call_id": 9, "output": "four"},
        {"type": "item_of_the_future"}, {"role": 5, "content": {"a": 1}, "tool_calls": "x"}, {},
    ]);
    server.post("/v1/telemetry/calls", call(json!({"messages": messages, "toolSchemas": [{}]}))).ok();
    let expected = json!([{"complexity": {"shape": "toolAssisted", "payloadBytes": 7, "toolCount": 1}}]);
    assert_has(&server.all("/v1/telemetry/calls"), expected);
}
