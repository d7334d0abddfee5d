"""Random telemetry and text, as runtimes send them."""

import random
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


def identified_calls(rng: random.Random, count: int) -> list[Json]:
    """With random UUIDs, and times that lead up to now."""
    now = datetime.now(UTC)
    return [
        {"id": str(uuid.UUID(bytes=rng.randbytes(16))), "occurredAt": stamp(now - timedelta(microseconds=20 * age))}
        | call(rng)
        for age in range(count, 0, -1)
    ]
