"""The OpenTelemetry SDK's exporter, with the OpenAI instrumentation."""

import base64
import gzip
import json
import secrets
import subprocess
import sys
from pathlib import Path

import pytest
from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from loopback import Request, eventually
from service import CONTENT

CONVENTIONS = {
    "older": {"OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "true"},
    "current": {
        "OTEL_SEMCONV_STABILITY_OPT_IN": "gen_ai_latest_experimental",
        "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "span_and_event",
        "OTEL_EXPORTER_OTLP_TRACES_COMPRESSION": "gzip",
    },
}


@pytest.fixture
def run_app(llmgov, relay_url, model):
    """Runs the application, and returns the export that it sent."""

    def run(configuration, conventions="current"):
        environment = {
            "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"{relay_url}/v1/traces",
            "OTEL_EXPORTER_OTLP_TRACES_HEADERS": f"Authorization=Bearer%20{llmgov.runtime_token}",
            "OTEL_RESOURCE_ATTRIBUTES": f"llmgov.configuration={configuration}",
            "OTEL_BSP_SCHEDULE_DELAY": "600000",
            "OPENAI_BASE_URL": f"{model.url}/v1",
            "OPENAI_API_KEY": secrets.token_hex(8),
            **CONVENTIONS[conventions],
        }
        subprocess.run(
            [sys.executable, Path(__file__).with_name("traced_app.py"), CONTENT], env=environment, check=True
        )
        return llmgov.sent_to("/v1/traces")[-1]

    return run


def summary(llmgov, configuration):
    [row] = [it for it in llmgov.items("/v1/telemetry/summary", groupBy="configuration") if it["key"] == configuration]
    return row


def health(llmgov):
    return next(it for it in llmgov.items("/v1/telemetry/provider-health") if it["provider"] == "openai")


@pytest.mark.parametrize("conventions", CONVENTIONS)
def test_calls_reach_the_summary_and_a_resend_adds_nothing(llmgov, run_app, conventions):
    export = run_app(conventions, conventions)
    row = summary(llmgov, conventions)
    assert (row["calls"], row["failures"], row["inputTokens"], row["outputTokens"]) == (2, 0, 2000, 200)
    assert row["cost"] == pytest.approx(0.00027 + 0.00002)
    calls = llmgov.items("/v1/telemetry/calls", configuration=conventions)
    assert [(it["operation"], it["provider"]) for it in calls] == [("embed", "openai"), ("chat", "openai")]
    assert llmgov.send(export).status == 200
    assert summary(llmgov, conventions) == row


def test_failures_move_provider_health(llmgov, run_app, model):
    run_app("well")
    before = eventually("there is health", lambda: health(llmgov)["health"])
    model.fails_with = 500
    run_app("failing")
    eventually("health falls", lambda: health(llmgov)["health"] < before - 0.1)
    calls = llmgov.items("/v1/telemetry/calls", configuration="failing")
    assert [it["errorClass"].rsplit(".")[-1] for it in calls if not it["success"]] == ["InternalServerError"] * 2


@pytest.mark.parametrize("enums_as_numbers", [True, False])
def test_the_same_spans_as_json_give_the_same_calls(llmgov, run_app, model, enums_as_numbers):
    """The SDK's exporter sends protobuf only, so its spans are printed as OTLP's JSON here."""
    model.fails_with, name = (None, "numbers") if enums_as_numbers else (429, "names")
    export = ExportTraceServiceRequest.FromString(gzip.decompress(run_app(name).body))
    assert CONTENT in str(export)
    export = MessageToDict(export, use_integers_for_enums=enums_as_numbers)
    for span in (span for scope in export["resourceSpans"][0]["scopeSpans"] for span in scope["spans"]):
        span["traceId"], span["spanId"] = base64.b64decode(span["traceId"]).hex(), secrets.token_hex(8)
    headers = {"Authorization": f"Bearer {llmgov.runtime_token}", "Content-Type": "application/json"}
    assert llmgov.relay(Request("/v1/traces", headers, json.dumps(export).encode())).body == b"{}"
    calls = [{**it, "id": None} for it in llmgov.items("/v1/telemetry/calls", configuration=name)]
    assert len(calls) == 4
    assert calls[0::2] == calls[1::2]
