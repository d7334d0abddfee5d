"""A real LiteLLM proxy, with llmgov as its guardrail and its log."""

import json

import httpx
import pytest

from loopback import Reply, eventually
from proxy import CHAT, GROUP, MESSAGES, RESPONSES, run_proxy
from service import CONTENT

# In the demo catalogue: within every ceiling, above that of a cloud provider, and in need of approval.
HARMLESS, SENSITIVE, WRITING = "search_content", "read_logs", "update_page"
IMAGE_ONLY = [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}]}]

# Each route on a provider that speaks it, and one that LiteLLM translates.
every_route = pytest.mark.parametrize(
    ("route", "group"), [(CHAT, GROUP), (RESPONSES, GROUP), (MESSAGES, "support-chat"), (MESSAGES, GROUP)]
)
streamed_or_not = pytest.mark.parametrize("stream", [False, True])


@pytest.fixture(scope="module")
def proxy(llmgov, relay_url, running_model, tmp_path_factory):
    with run_proxy(tmp_path_factory.mktemp("litellm"), relay_url, llmgov.runtime_token, running_model.url) as running:
        yield running


@pytest.fixture
def logged(llmgov, proxy, model):
    """The calls that the last request left. A later request's call shows that the log has caught up."""

    def calls():
        trace = proxy.trace
        model.reset()
        proxy.ask(model="private-chat").raise_for_status()
        eventually("the log arrives", lambda: llmgov.items("/v1/telemetry/calls", correlationId=proxy.trace))
        return llmgov.items("/v1/telemetry/calls", correlationId=trace)

    return calls


def last_event(llmgov, *fields):
    [event] = llmgov.items("/v1/governance/events", limit=1)
    return tuple(event[field] for field in fields)


def has_tool_call(reply):
    return "call_1" in reply.text or "toolu_1" in reply.text


@every_route
@streamed_or_not
def test_a_refused_tool_never_reaches_the_model_and_the_call_is_logged(proxy, model, logged, route, group, stream):
    model.calls_tool = HARMLESS
    reply = proxy.ask(route, [SENSITIVE, HARMLESS], model=group, stream=stream)
    assert has_tool_call(reply), reply.text
    assert model.offered() == [HARMLESS]
    [call] = logged()
    assert (call["success"], call["operation"], call["configuration"], call["actor"]) == (True, "chat", group, "u-42")
    assert (call["provider"], call["model"]) in [("openai", "gpt-4o-mini"), ("anthropic", "claude-haiku-4-5")]
    assert (call["inputTokens"], call["outputTokens"]) == (1000, 200)
    assert call["cost"] > 0


@every_route
@streamed_or_not
def test_a_forbidden_tool_call_never_reaches_the_caller(llmgov, proxy, model, logged, route, group, stream):
    model.calls_tool = SENSITIVE
    reply = proxy.ask(route, [HARMLESS], model=group, stream=stream)
    assert f"llmgov: `{SENSITIVE}`" in reply.text
    assert not has_tool_call(reply)
    assert last_event(llmgov, "tool", "configuration", "observedOnly") == (SENSITIVE, group, False)
    # The provider did its work, once.
    [call] = logged()
    assert (call["success"], call["outputTokens"]) == (True, 200 if stream else None)


@every_route
def test_a_request_with_only_refused_tools_is_blocked_and_is_no_call(proxy, model, logged, route, group):
    reply = proxy.ask(route, [SENSITIVE], model=group)
    assert (reply.status_code, model.requests) == (400, [])
    assert "none of the tools may be offered" in reply.text
    assert logged() == []


@streamed_or_not
def test_under_observe_it_passes_and_is_recorded(llmgov, proxy, model, stream):
    model.calls_tool = SENSITIVE
    llmgov.configure("tools.dataClassEnforcement = observe")
    try:
        reply = proxy.ask(CHAT, [SENSITIVE], stream=stream)
    finally:
        llmgov.configure("")
    assert has_tool_call(reply)
    assert model.offered() == [SENSITIVE]
    events = llmgov.items("/v1/governance/events", correlationId=reply.headers["x-litellm-call-id"])
    assert [(it["tool"], it["reason"], it["observedOnly"]) for it in events] == [(SENSITIVE, "trustZone", True)] * 2


def test_a_local_model_may_have_the_tool(proxy, model):
    model.calls_tool = SENSITIVE
    assert has_tool_call(proxy.ask(CHAT, [SENSITIVE], model="private-chat"))


def test_a_call_that_needs_approval_is_blocked(proxy, model):
    model.calls_tool = WRITING
    assert "needs a person's approval" in proxy.ask(CHAT, [WRITING]).text


@pytest.mark.parametrize("group", ["not-in-llmgov", "not-even-in-litellm"])
def test_an_unknown_configuration_is_blocked_saying_what_to_add(proxy, model, logged, group):
    assert f"there is no configuration `{group}`; add one" in proxy.ask(model=group).text
    assert (model.requests, logged()) == ([], [])


@every_route
def test_a_providers_failure_is_logged(proxy, model, logged, route, group):
    model.fails_with = 429
    assert proxy.ask(route, model=group).status_code == 429
    [call] = logged()
    assert (call["success"], call["errorClass"]) == (False, "RateLimitError")
    assert call["provider"] in ["openai", "anthropic"]


@pytest.mark.parametrize(("user", "status"), [("revoked", 401), ("throttled", 429)])
def test_litellms_own_refusals_are_no_failures_of_the_provider(llmgov, proxy, logged, user, status):
    logged()
    before = llmgov.items("/v1/telemetry/calls", provider="openai", limit=1000)
    assert proxy.ask(key_of=user).status_code == status
    logged()
    assert llmgov.items("/v1/telemetry/calls", provider="openai", limit=1000) == before


def test_logged_calls_use_up_a_budget_even_with_no_log(llmgov, proxy, logged):
    llmgov.ask("PUT", "/v1/users/thrifty", json={"id": "thrifty", "budget": {"tokensPerDay": 1000}})
    assert proxy.ask(key_of="thrifty", **{"no-log": True}).status_code == 200
    assert len(logged()) == 1
    question = {"configuration": GROUP, "operation": "chat", "actor": "thrifty"}
    eventually("it counts", lambda: llmgov.ask("POST", "/v1/simulations/send", json=question)["verdict"] == "blocked")
    assert proxy.ask(key_of="thrifty").status_code == 400
    assert last_event(llmgov, "actor", "reason") == ("thrifty", "budgetExceeded")


@pytest.mark.parametrize("route", [CHAT, RESPONSES, MESSAGES])
@pytest.mark.parametrize("field", ["metadata", "litellm_metadata"])
@pytest.mark.parametrize("user", ["u-42", "stranger", ""])
def test_a_caller_cannot_choose_the_actor(llmgov, proxy, model, route, field, user):
    claims = {field: {"user_api_key_user_id": "u-17"}, "user": "u-17"}
    assert proxy.ask(route, model="ops-assistant", key_of=user, **claims).status_code == 400
    assert (model.requests, last_event(llmgov, "actor", "reason")) == ([], (user or None, "notInGroup"))


def test_the_keys_user_has_their_rights(proxy, model):
    assert proxy.ask(model="ops-assistant", key_of="u-17").status_code == 200


@pytest.mark.parametrize("field", [None, "metadata", "litellm_metadata"])
def test_a_caller_cannot_switch_the_guardrail_off(proxy, model, field):
    off = {"guardrails": [], "disable_global_guardrails": True, "opted_out_global_guardrails": ["llmgov"]}
    off["user_api_key_metadata"] = {"disable_global_guardrails": True}
    assert "llmgov:" in proxy.ask(CHAT, [SENSITIVE], **({field: off} if field else off)).text
    assert model.requests == []


def test_without_llmgov_nothing_passes_and_the_log_is_sent_again(llmgov, proxy, model, logged, monkeypatch):
    logged()
    model.reset()
    refused, send = [], llmgov.send

    def refuse_once(request):
        if request.path in refused:
            return send(request)
        refused.append(request.path)
        return Reply(503, "application/json", b"{}")

    monkeypatch.setattr(llmgov, "send", refuse_once)
    assert (proxy.ask().status_code, model.requests) == (500, [])
    assert proxy.ask().status_code == 200
    assert len(logged()) == 1
    assert len(refused) == 2
    llmgov.relayed[:] = [it for it in llmgov.relayed if it[1].status != 503]


def test_a_nan_in_one_request_does_not_lose_the_batch(llmgov, proxy, logged):
    body = {"model": GROUP, "messages": [{"role": "user", "content": CONTENT}], "metadata": {"score": float("nan")}}
    proxy.trace = "with-nan"
    headers = {"Authorization": "Bearer sk-u-42", "x-litellm-trace-id": proxy.trace}
    httpx.post(proxy.url + CHAT, headers=headers, content=json.dumps(body), timeout=120).raise_for_status()
    assert len(logged()) == 1
    assert any(b": NaN" in batch.body for batch in llmgov.sent_to("/logs"))


def test_a_resent_batch_adds_nothing_and_no_content_is_stored(llmgov, proxy, logged):
    proxy.ask(CHAT, [HARMLESS, SENSITIVE]).raise_for_status()
    logged()
    before = llmgov.items("/v1/telemetry/summary")
    answers = [json.loads(llmgov.send(batch).body) for batch in llmgov.sent_to("/logs")]
    assert all((it["accepted"], it["rejected"]) == (0, []) for it in answers)
    assert sum(it["duplicates"] for it in answers) == sum(it["calls"] for it in before)
    assert llmgov.items("/v1/telemetry/summary") == before
    assert all(CONTENT.encode() in llmgov.sent_to(path)[-1].body for path in ["/logs", "_guardrail_api"])
    assert CONTENT not in llmgov.dump()


def test_legacy_functions_are_dropped(proxy, model):
    proxy.ask(functions=[{"name": SENSITIVE, "parameters": {}}]).raise_for_status()
    assert model.offered() == []


class TestWhatLitellmDoesNotShow:
    """The limits that the docs list. If one of these fails after an update, the docs can drop it."""

    def test_a_request_without_text(self, proxy, model):
        model.calls_tool = SENSITIVE
        assert "did not show the request" in proxy.ask(CHAT, [SENSITIVE], messages=IMAGE_ONLY).text
        assert model.offered() == [SENSITIVE]

    def test_a_response_turn_of_tool_results_only(self, proxy, model):
        model.calls_tool = HARMLESS
        results = [{"type": "function_call_output", "call_id": "call_0", "output": CONTENT}]
        assert "did not show the request" in proxy.ask(RESPONSES, [HARMLESS], input=results).text
        assert has_tool_call(proxy.ask(RESPONSES, [HARMLESS], input=results, instructions=CONTENT))

    def test_tools_in_extra_body(self, proxy, model):
        model.calls_tool = SENSITIVE
        reply = proxy.ask(extra_body={"tools": [{"type": "function", "function": {"name": SENSITIVE}}]})
        assert (reply.status_code, model.offered()) == (400, [SENSITIVE])

    def test_functions_that_the_caller_keeps_from_being_dropped(self, proxy, model):
        model.calls_tool = SENSITIVE
        reply = proxy.ask(functions=[{"name": SENSITIVE, "parameters": {}}], additional_drop_params=[])
        assert reply.json()["choices"][0]["message"]["function_call"]["name"] == SENSITIVE

    def test_fallbacks_that_the_caller_names(self, proxy, model):
        model.fails_with = 500
        proxy.ask(CHAT, [SENSITIVE], model="private-chat", fallbacks=[GROUP])
        assert [it["model"] for it in model.requests] == ["llama3.3:70b", "gpt-4o-mini"]
        assert model.offered() == [SENSITIVE] * 2
