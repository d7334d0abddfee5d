"""A large catalogue beside a small one."""

import random
from collections.abc import Iterator
from functools import partial
from statistics import median

from .. import catalogue
from ..catalogue import Size
from ..figures import Row, in_turn
from ..options import Options
from ..server import Server, fresh_llmgov
from ..wrk import Load, posts, rates
from .decisions import SIMULATE

LARGE, SMALL = Size(configurations=2_000, tools=5_000, users=100_000), Size()
QUESTIONS = 50_000
WRITES = 25


def _write(rng: random.Random, server: Server, size: Size, kind: str) -> float:
    """With the next simulation, which pays for whatever the write left to be worked out."""
    times = []
    for question in catalogue.questions(rng, size, WRITES):
        path = f"/v1/{kind}s/{kind}-{rng.randrange(getattr(size, f'{kind}s'))}"
        write = server.admin.seconds("PATCH", path, {"name": rng.randbytes(8).hex()})
        times.append(write + server.admin.seconds("POST", SIMULATE, question))
    return median(times)


def run(options: Options) -> Iterator[Row | str]:
    rng = random.Random(options.seed)
    yield (
        f"{LARGE}, beside {SMALL}; {QUESTIONS:,} random tool calls on 32 connections. "
        f"A write is the median of {WRITES} patches of one record, each with the simulation that follows it."
    )
    with (
        fresh_llmgov(options, catalogue.generate(rng, LARGE)) as large_server,
        fresh_llmgov(options, catalogue.generate(rng, SMALL)) as small_server,
    ):
        both = [(large_server, LARGE), (small_server, SMALL)]
        # Otherwise autovacuum and the checkpointer would work off the import during a round.
        large_server.sql("VACUUM ANALYZE", "CHECKPOINT")
        loads = [
            Load(options, server.new_client(), posts(SIMULATE, catalogue.questions(rng, size, QUESTIONS)))
            for server, size in both
        ]
        large_loads, small_loads = in_turn(options.rounds, *loads)
        yield Row("simulation, large catalogue", "/s", rates(large_loads), "small", rates(small_loads), at_least=0.8)
        for kind in ("user", "tool", "configuration", "model"):
            large, small = in_turn(options.rounds, *(partial(_write, rng, *each, kind) for each in both))
            yield Row(f"write of one {kind}", "ms", large, "small", small, at_most=5)
        large, small = ([server.process.peak_megabytes()] for server, _ in both)
        yield Row("peak memory", "MiB", large, "small", small)
