//! How models are ranked, and how the ranking is explained.

use chrono::TimeDelta;

use crate::support::*;

fn explain(server: &Server, parameters: &str) -> Value {
    server.get(&format!("/v1/routing/explanation?configuration=auto{parameters}")).ok()
}

#[test]
fn each_candidate_says_what_put_it_behind_the_one_above() {
    let server = Server::start("routing.policyMode = quality");
    let model = |id, changes| with(json!({"id": id, "provider": "usual", "modelId": id}), changes);
    server.put("/v1/catalogue", json!({
        "providers": [{"id": "first", "adapter": "a", "priority": 90}, {"id": "usual", "adapter": "a"}],
        "models": [
            model("g", json!({"provider": "first"})), model("f", json!({})), model("e", json!({"inputPrice": 9})),
            model("d", json!({"default": true, "sorting": 5})), model("c", json!({"sorting": -1})), model("a", json!({})), model("b", json!({})),
        ],
        "configurations": [{"id": "auto", "criteria": {"preferLowestCost": true}}],
    })).ok();
    server
        .post("/v1/evaluations", json!({"set": "s", "modelId": "f", "grader": "deterministic", "meanScore": 0.9}))
        .ok();
    eventually("the evaluation counted", || explain(&server, "")["signalsUsed"] == json!(["quality"]));

    let eligible = &explain(&server, "")["eligible"];
    assert_eq!(column(eligible, "model"), json!(["g", "f", "e", "d", "c", "a", "b"]));
    assert_eq!(
        column(eligible, "behindBecause"),
        json!([null, "priority", "score", "price", "default", "sorting", "id"])
    );
}

#[test]
fn a_refused_model_has_all_its_reasons() {
    let server = Server::with_catalogue("");
    let criteria =
        json!({"capabilities": ["vision"], "adapters": ["openai"], "minContextLength": 200000, "maxInputPrice": 1});
    server.put("/v1/configurations/auto", json!({"criteria": criteria})).ok();
    let answer = explain(&server, "&operation=embed");
    assert_has(
        &answer,
        json!({"model": null, "emptyBecause": "allRefused", "requiredCapability": "embeddings", "operationAxis": "enforced"}),
    );
    assert_eq!(
        column(&answer["refused"], "reason"),
        json!(["capabilityMissing", "capabilityMissing", "contextTooSmall"])
    );
    let reasons = &answer["refused"][0]["reasons"];
    assert_eq!(
        column(reasons, "reason"),
        json!([
            "capabilityMissing",
            "adapterNotAllowed",
            "contextTooSmall",
            "costAboveLimit",
            "operationCapabilityMissing"
        ])
    );
    assert_eq!(reasons[2]["message"], "The criteria need a context of 200000 tokens; the model's is 128000.");
}

#[test]
fn the_cost_signal_tells_prices_apart_by_their_order_of_magnitude() {
    let server = Server::with_catalogue("");
    for (price, signal) in [(0.0, 1.0), (0.1, 1.0), (1.0, 2.0 / 3.0), (10.0, 1.0 / 3.0), (500.0, 0.0)] {
        server.patch("/v1/models/llama", json!({"inputPrice": price / 2.0, "outputPrice": price / 2.0})).ok();
        let answer = explain(&server, "&policyMode=economy");
        let llama = answer["eligible"].as_array().unwrap().iter().find(|it| it["model"] == "llama").unwrap();
        assert_has(llama, json!({"score": signal, "signals": {"cost": signal, "quality": null, "health": null}}));
        assert_has(&answer, json!({"policyModeOverridden": true, "signalsUsed": ["cost"]}));
    }
}

#[test]
fn health_and_quality_come_from_what_was_reported() {
    let server = Server::with_catalogue("routing.policyMode = balanced");
    server
        .post(
            "/v1/telemetry/calls",
            json!([
                call(json!({"latencyMs": 1000})),
                call(json!({"latencyMs": 2000, "success": false})),
                call(json!({"latencyMs": 90000, "fallbackAttempts": 1})),
                call(json!({"latencyMs": 90000, "cacheHit": true})),
                call(json!({"success": false, "occurredAt": ago(TimeDelta::minutes(16))})),
            ]),
        )
        .ok();
    let result = |set, grader, score, days| json!({"set": set, "modelId": "llama", "grader": grader, "meanScore": score, "occurredAt": days_ago(days)});
    server
        .post(
            "/v1/evaluations",
            json!([
                result("a", "deterministic", 0.6, 1),
                result("a", "deterministic", 0.1, 2),
                result("a", "judge", 0.0, 0),
                result("b", "deterministic", 0.8, 3),
            ]),
        )
        .ok();

    let health = 0.8 / 3.0 + 0.2 * (1.0 - 1500.0 / 5000.0);
    let expected = json!({"model": "llama", "score": (health + 0.7) / 2.0, "signals": {"quality": 0.7, "health": health, "cost": null}});
    eventually("the signals showed", || has(&explain(&server, "")["eligible"][0], &expected));
    assert_has(
        &server.get("/v1/telemetry/provider-health").ok()["items"],
        json!([
            {"provider": "cloud", "health": null}, {"provider": "eu", "calls": 0},
            {"provider": "local", "health": health, "calls": 3, "ownSuccesses": 1, "meanLatencyMs": 1500},
        ]),
    );
    assert_eq!(explain(&server, "&policyMode=providerPriority")["eligible"][1]["signals"]["health"], Value::Null);
}

#[test]
fn an_observed_capability_refuses_nothing_and_a_fixed_configuration_is_no_decision() {
    let server = Server::with_catalogue("routing.operationCapabilityEnforcement = observe");
    let answer = explain(&server, "&operation=vision");
    assert_has(&answer, json!({"operationAxis": "observed", "refused": []}));
    assert_eq!(column(&answer["eligible"], "lacksOperationCapability"), json!([true, true, false]));

    assert_eq!(
        server.get("/v1/routing/explanation?configuration=inside").ok(),
        json!({"selection": "fixed", "model": "llama"})
    );
    assert_eq!(
        server.get("/v1/routing/explanation?configuration=auto&operation=stream").faults(),
        json!(["/operation"])
    );
    server.get("/v1/routing/explanation?configuration=nothing").problem(404);
}

#[test]
fn a_provider_that_is_down_ranks_last_and_keeps_its_reach() {
    let server = Server::with_catalogue("");
    server.patch("/v1/providers/local", json!({"down": true, "priority": 90})).ok();
    let send = |id| {
        server.post("/v1/decisions/send", json!({"configuration": id, "operation": "chat", "tools": ["logs"]})).ok()
    };
    assert_has(&send("inside"), json!({"verdict": "blocked", "gates": {"routing": {"reason": "providerDown"}}}));
    let served = json!({"verdict": "allowed", "model": {"id": "mini"}, "gates": {"routing": {"viaFallback": "outside"}}, "fallbacks": []});
    assert_has(&send("backed"), served);
    let ranking = server.get("/v1/routing/explanation?configuration=auto").ok();
    assert_has(&ranking["eligible"][2], json!({"model": "llama", "behindBecause": "providerDown"}));
    assert!(server.get("/metrics").text().contains(r#"llmgov_provider_down{provider="local"} 1"#));

    server.patch("/v1/providers/local", json!({"down": false})).ok();
    server.patch("/v1/providers/cloud", json!({"down": true})).ok();
    let skipped = json!([{"configuration": "outside", "reason": "providerDown"}]);
    assert_has(
        &send("backed"),
        json!({"model": {"id": "llama"}, "skippedFallbacks": skipped, "tools": [{"reason": "trustZone"}]}),
    );
}

#[test]
fn a_new_model_has_its_signals_from_its_first_answer_on() {
    let server = Server::start("");
    let evaluation = json!({"set": "s", "modelId": "llama", "grader": "deterministic", "meanScore": 0.9});
    server.post("/v1/evaluations", evaluation).ok();
    server.post("/v1/telemetry/calls", call(json!({"latencyMs": 0}))).ok();
    server.put("/v1/catalogue", catalogue()).ok();
    let ranking = server.get("/v1/routing/explanation?configuration=auto&policyMode=quality").ok();
    assert_has(&ranking["eligible"][0], json!({"model": "llama", "signals": {"quality": 0.9, "health": 1}}));
}
