"""Random telemetry and text, as runtimes send them."""

import random
import time
import uuid
from datetime import UTC, datetime, timedelta

from .catalogue import PROVIDERS
from .client import Json
from .seeding import stamp

SENTENCE = (
    "the editor asked for a basic summary of last week's pages and the model read each of them with care before it "
    "wrote that every token counts although no secret is kept in an ordinary draft about prices, opening hours or news."
)
WORDS = SENTENCE.split()


def prose(rng: random.Random, size: int) -> str:
    return " ".join(rng.choices(WORDS, k=size // 4))[:size]


def transcript(rng: random.Random, size: int) -> list[Json]:
    return [{"role": ("user", "assistant")[turn % 2], "content": prose(rng, 1_000)} for turn in range(size // 1_000)]


def call(rng: random.Random) -> Json:
    """Without an id and a time. One call in three is routed."""
    configuration, model = int(50 * rng.random() ** 2), int(50 * rng.random() ** 3)
    tokens, success = rng.randrange(50, 8_000), rng.random() > 0.03
    routing = {
        "policyMode": "balanced",
        "candidates": 50,
        "signalsUsed": ["health"],
        "refusalReasons": ["contextTooSmall"],
    }
    return {
        "correlationId": rng.randbytes(16).hex(),
        "operation": rng.choice(["chat", "chat", "tools"]),
        "configuration": f"configuration-{configuration}",
        "provider": f"provider-{model % PROVIDERS}",
        "model": f"model-{model}",
        "actor": f"user-{int(1_000 * rng.random() ** 2)}",
        "success": success,
        "errorClass": None if success else "RateLimitError",
        "latencyMs": int(rng.lognormvariate(6.5, 0.8)),
        "fallbackAttempts": 0,
        "cacheHit": rng.random() < 0.05,
        "inputTokens": tokens,
        "outputTokens": rng.randrange(10, 1_500),
        "cost": rng.randrange(100, 50_000) / 1e6,
        "routing": routing if configuration % 3 == 0 else None,
        "complexity": {
            "score": rng.randrange(100),
            "shape": rng.choice(["singleTurn", "multiTurn", "toolAssisted"]),
            "toolCount": rng.randrange(12),
            "payloadBytes": tokens * 3,
            "tokenEstimate": tokens,
            "contextPercent": tokens // 320,
        },
    }


def export(rng: random.Random, count: int) -> Json:
    """OTLP spans of calls that end about now, four to a trace."""
    now, traces = time.time_ns(), [rng.randbytes(16).hex() for _ in range(count // 4)]

    def span(number: int) -> Json:
        it, start = call(rng), now - (4 - number % 4) * 10**9
        texts = {"gen_ai.operation.name": "chat", "gen_ai.provider.name": it["provider"], "user.id": it["actor"]}
        texts |= {"gen_ai.request.model": it["model"], "gen_ai.response.id": it["correlationId"]}
        counts = {"gen_ai.usage.input_tokens": it["inputTokens"], "gen_ai.usage.output_tokens": it["outputTokens"]}
        values = {key: {"stringValue": text} for key, text in texts.items()}
        values |= {key: {"intValue": str(tokens)} for key, tokens in counts.items()}
        return {
            **{"traceId": traces[number // 4], "spanId": rng.randbytes(8).hex(), "name": "chat"},
            **{"startTimeUnixNano": str(start), "endTimeUnixNano": str(start + 9 * 10**8)},
            "attributes": [{"key": key, "value": value} for key, value in values.items()],
        }

    return {"resourceSpans": [{"scopeSpans": [{"spans": [span(number) for number in range(count)]}]}]}


def identified_calls(rng: random.Random, count: int) -> list[Json]:
    """With random UUIDs, and times that lead up to now."""
    now = datetime.now(UTC)
    return [
        {"id": str(uuid.UUID(bytes=rng.randbytes(16))), "occurredAt": stamp(now - timedelta(microseconds=20 * age))}
        | call(rng)
        for age in range(count, 0, -1)
    ]
