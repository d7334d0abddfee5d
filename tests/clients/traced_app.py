"""An application that calls a model under OpenTelemetry. The environment configures all of it."""

import sys
from contextlib import suppress

from openai import APIError, OpenAI
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.instrumentation.openai_v2 import OpenAIInstrumentor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor


def main(prompt: str) -> None:
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)
    OpenAIInstrumentor().instrument()  # type: ignore[no-untyped-call]
    client = OpenAI(max_retries=0)
    with trace.get_tracer(__name__).start_as_current_span("no model call", attributes={"question": prompt}):
        with suppress(APIError):
            client.chat.completions.create(model="gpt-4o-mini", messages=[{"role": "user", "content": prompt}])
        with suppress(APIError):
            client.embeddings.create(model="text-embedding-3-small", input=prompt)
    provider.shutdown()


if __name__ == "__main__":
    main(sys.argv[1])
