"""A large CSV export beside a small one."""

import time
from collections.abc import Iterator

from ..figures import Row
from ..options import Options, ensure
from ..seeding import History, seeded, stamp


def _export(history: History, rows: int) -> float:
    """Rows a second."""
    path = f"/v1/telemetry/calls?since={stamp(history.start)}&until={stamp(history.start + rows * history.step)}"
    started, lines = time.perf_counter(), 0
    response = history.server.new_client().open("GET", path, accept="text/csv")
    while chunk := response.read(1 << 20):
        lines += chunk.count(b"\n")
    ensure(lines == rows + 1, f"an export of {rows} rows has {lines} lines")
    return rows / (time.perf_counter() - started)


def run(options: Options) -> Iterator[Row | str]:
    large, small = options.rows // 10, options.rows // 1_000
    yield f"{large:,} calls as CSV on one connection, after {small:,}. Memory is the server's peak resident size."
    with seeded(options, options.rows) as history:
        rates, memory = {}, {}
        for rows in (small, large):
            history.server.process.forget_peak()
            rates[rows] = [_export(history, rows) for _ in range(options.rounds)]
            memory[rows] = [history.server.process.peak_megabytes()]
    yield Row(f"export of {large:,} rows", "rows/s", rates[large], f"{small:,} rows", rates[small])
    yield Row("memory", "MiB", memory[large], f"{small:,} rows", memory[small], at_most=1.5)
