"""Telemetry through the API, beside plain inserts into the same table."""

import random
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from .. import bare_insert, catalogue, traffic
from ..client import Json, encode
from ..figures import Row, in_turn, seconds_of
from ..options import Options, ensure
from ..process import output_of
from ..server import Server, fresh_llmgov
from ..wrk import Load, posts

CALLS = "/v1/telemetry/calls"
BATCH = 1_000
SENDERS = 2


def _seconds_to_send(senders: Sequence[Callable[[bytes], object]], batches: Sequence[bytes]) -> float:
    def send_share(index: int) -> None:
        for batch in batches[index :: len(senders)]:
            senders[index](batch)

    with ThreadPoolExecutor(len(senders)) as pool:
        return seconds_of(lambda: list(pool.map(send_share, range(len(senders)))))


def _summed_up(server: Server) -> int:
    return sum(item["calls"] for item in server.admin.json("GET", "/v1/telemetry/summary?groupBy=provider")["items"])


def batches(options: Options) -> Iterator[Row | str]:
    rng, rows = random.Random(options.seed), 30 * BATCH * options.seconds

    def fresh(pack: Callable[[list[Json]], bytes]) -> list[bytes]:
        calls = traffic.identified_calls(rng, rows)
        return [pack(calls[start : start + BATCH]) for start in range(0, rows, BATCH)]

    with fresh_llmgov(options, catalogue.generate(rng, catalogue.Size())) as server:
        clients = [partial(server.new_client().seconds, "POST", CALLS) for _ in range(SENDERS)]
        inserters = [bare_insert.Inserter(server.database_url).send for _ in range(SENDERS)]
        ours, theirs = in_turn(
            options.rounds,
            lambda: rows / (_seconds_to_send(clients, fresh(encode)) + seconds_of(server.fold)),
            lambda: rows / _seconds_to_send(inserters, fresh(bare_insert.insertion)),
        )
        ensure(int(server.sql("SELECT count(*) FROM calls")) == 2 * rows * options.rounds, "rows are missing")
        ensure(_summed_up(server) == rows * options.rounds, "the rollups miss rows")
    yield (
        f"{rows:,} calls a round, with ids, costs and complexity, in batches of {BATCH:,} on {SENDERS} connections. "
        "llmgov's time runs until rollups and budgets have taken them in. The bare inserts are one prepared statement "
        "with binary arrays and `ON CONFLICT DO NOTHING`."
    )
    yield Row("telemetry in batches", "rows/s", ours, "bare `UNNEST`", theirs, at_least=0.8)


def singles(options: Options) -> Iterator[Row | str]:
    rng, acknowledged = random.Random(options.seed), []
    with fresh_llmgov(options, catalogue.generate(rng, catalogue.Size())) as server:
        load = Load(options, server.new_client(), posts(CALLS, (traffic.call(rng) for _ in range(20_000))))

        def through_api() -> float:
            result = load()
            acknowledged.append(result.requests)
            return result.requests / (result.seconds + seconds_of(server.fold))

        def through_pgbench() -> float:
            script = Path(__file__).parents[1] / "insert_call.pgbench"
            command = ["pgbench", "-n", "-Mprepared", "-c32", "-j1", f"-T{options.seconds}", f"-f{script}"]
            return float(re.findall(r"tps = ([\d.]+)", output_of([*command, server.database_url]))[0])

        ours, theirs = in_turn(options.rounds, through_api, through_pgbench)
        ensure(_summed_up(server) >= sum(acknowledged), "the rollups miss rows")
    yield (
        "One call a request on 32 connections, with ids made by the server; llmgov's time includes rollups and "
        "budgets. pgbench commits one such row at a time, prepared, on 32 connections."
    )
    yield Row("telemetry, one record a request", "rows/s", ours, "pgbench", theirs, at_least=1.5)
