"""Where the CPU time goes on Citus. `tests/deployment/citus cpu` starts the cluster and runs this."""

import os
import random
import secrets
from collections.abc import Callable, Iterator
from functools import partial

from .. import catalogue, traffic
from ..client import encode
from ..figures import Row
from ..options import Options
from ..process import cpu_seconds, free_port, output_of, serving
from ..server import NO_SCHEDULES, Server, clean_environment
from ..wrk import Load, posts
from .decisions import DECIDE, SIZE
from .ingestion import BATCH, CALLS, SENDERS, seconds_to_send, single_writes

POSTMASTER = "split_part(pg_read_file('postmaster.pid'), chr(10), 1)"


def _works(options: Options, server: Server, rng: random.Random) -> dict[str, Callable[[], int]]:
    """Each says how many rows it wrote."""
    client = server.new_client()

    def batches() -> int:
        calls = traffic.identified_calls(rng, 40 * BATCH * options.seconds)
        senders = [partial(server.new_client().seconds, "POST", CALLS) for _ in range(SENDERS)]
        seconds_to_send(senders, [encode(calls[start : start + BATCH]) for start in range(0, len(calls), BATCH)])
        return len(calls)

    def requests(load: Load) -> int:
        return load().requests

    singles = {
        "single calls": posts(CALLS, (traffic.call(rng) for _ in range(20_000))),
        "live decisions": posts(DECIDE, catalogue.questions(rng, SIZE, 3_000)),
        **single_writes(client, rng),
    }
    loads = {name: partial(requests, Load(options, client, it, connections=256)) for name, it in singles.items()}
    return {"calls in batches": batches, **loads}


def run(options: Options) -> Iterator[Row | str]:
    if not (url := os.environ.get("BENCH_CITUS")):
        yield "Skipped; `tests/deployment/citus cpu` runs it."
        return
    rng, port, token = random.Random(options.seed), free_port(), secrets.token_hex(24)
    env = clean_environment() | NO_SCHEDULES | {"LLMGOV_ADMIN_TOKEN": token, "LLMGOV_DATABASE_URL": url}
    output_of([options.binary, "migrate", "--distribute"], env)
    command = [options.binary, "serve", f"--listen=127.0.0.1:{port}"]
    with serving(command, env, options.scratch / "llmgov.log", port, "/readyz") as process:
        server = Server(process, options.scratch, url, token)
        server.admin.seconds("PUT", "/v1/catalogue", catalogue.generate(rng, SIZE))
        workers = server.sql(f"SELECT result FROM run_command_on_workers($$SELECT {POSTMASTER}$$)").split()
        parties = [[int(server.sql(f"SELECT {POSTMASTER}"))], [int(pid) for pid in workers], [process.pid]]

        def each_row(work: Callable[[], int]) -> list[float]:
            before = [sum(map(cpu_seconds, pids)) for pids in parties]
            rows = work()
            server.fold()
            return [(sum(map(cpu_seconds, pids)) - then) / rows for pids, then in zip(parties, before, strict=True)]

        for name, work in _works(options, server, rng).items():
            coordinator, on_workers, own = zip(*(each_row(work) for _ in range(options.rounds)), strict=True)
            yield Row(f"{name}, on the coordinator", "µs", coordinator, "the workers", on_workers)
            yield Row(f"{name}, in llmgov", "µs", own)
    yield (
        f"CPU time for each row or request, with {len(workers)} workers and the default 32 shards, until all is summed "
        f"up. Batches have {BATCH:,} calls; single records come on 256 connections."
    )
