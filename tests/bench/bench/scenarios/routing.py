"""Routing over many models beside few."""

import math
import random
from collections.abc import Iterator

from .. import catalogue, traffic
from ..catalogue import Size
from ..client import Json
from ..figures import Row, in_turn
from ..options import Options, ensure
from ..server import fresh_llmgov
from ..wrk import Load, Request, posts, rates

MANY, FEW = 2_000, 50
N_LOG_N = round(MANY * math.log(MANY) / (FEW * math.log(FEW)))
ROUTED = [f"configuration-{index}" for index in range(0, Size().configurations, 3)]


def send(rng: random.Random, size: Size, tools: int, transcript: int) -> Json:
    return {
        "configuration": rng.choice(ROUTED),
        "operation": "chat",
        "actor": f"user-{rng.randrange(size.users)}",
        "tools": [f"tool-{index}" for index in rng.sample(range(size.tools), tools)],
        "messages": traffic.transcript(rng, transcript),
    }


def run(options: Options) -> Iterator[Row | str]:
    rng = random.Random(options.seed)
    explanations: list[Request] = [
        ("GET", f"/v1/routing/explanation?configuration={name}&operation=tools&policyMode=economy", None)
        for name in ROUTED
    ]
    sends = posts("/v1/simulations/send", (send(rng, Size(), 30, 20_000) for _ in range(200)))
    yield (
        f"{len(ROUTED)} configurations with criteria, on 32 connections. An explanation ranks every model in economy "
        "mode; a simulated send has 30 tools and a transcript of 20 KB. The ratio is the slowdown, the target n log n."
    )
    with (
        fresh_llmgov(options, catalogue.generate(rng, Size(models=MANY))) as many_server,
        fresh_llmgov(options, catalogue.generate(rng, Size(models=FEW))) as few_server,
    ):
        clients = [many_server.new_client(), few_server.new_client()]
        for client, models in zip(clients, (MANY, FEW), strict=True):
            answer = client.json(*explanations[0])
            ensure(len(answer["eligible"]) + len(answer["refused"]) == models, "the explanation leaves models out")
        for name, requests in (("explanation", explanations), ("send", sends)):
            many, few = map(rates, in_turn(options.rounds, *(Load(options, client, requests) for client in clients)))
            yield Row(f"{name}, {MANY:,} models", "/s", many, f"{FEW} models", few, at_most=N_LOG_N, inverse=True)
