"""Rounds of measurements, and the rows of the table that they become."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median
from typing import TypeVar

T = TypeVar("T")

HEADER = "| work | llmgov | beside | figure | ratio | target | |\n|---|--:|---|--:|--:|--:|---|"
# Ten times the work may take this much longer and still count as linear.
LINEAR = 15
SCALES = {"ms": 1e3, "µs": 1e6}


@dataclass(frozen=True)
class Row:
    """The ratio is ours over theirs, unless `inverse`. It is the median of each round's own ratio."""

    work: str
    unit: str
    ours: Sequence[float]
    beside: str = ""
    theirs: Sequence[float] = ()
    at_least: float | None = None
    at_most: float | None = None
    inverse: bool = False

    @property
    def ratio(self) -> float:
        return median(b / a if self.inverse else a / b for a, b in zip(self.ours, self.theirs, strict=True))

    @property
    def met(self) -> bool | None:
        if self.at_least is not None:
            return self.ratio >= self.at_least
        return None if self.at_most is None else self.ratio <= self.at_most

    def __str__(self) -> str:
        comparison = [self._show(self.theirs), f"{_number(self.ratio)}x"] if self.theirs else ["", ""]
        target = f"≥ {self.at_least:g}" if self.at_least else f"≤ {self.at_most:g}" if self.at_most else ""
        verdict = {True: "met", False: "**missed**", None: ""}[self.met]
        return f"| {' | '.join([self.work, self._show(self.ours), self.beside, *comparison, target, verdict])} |"

    def _show(self, values: Sequence[float]) -> str:
        """Times are kept in seconds."""
        return f"{_number(median(values) * SCALES.get(self.unit, 1))} {self.unit}"


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def in_turn(rounds: int, *contenders: Callable[[], T]) -> list[list[T]]:
    """Each contender's results. They take turns, so that a slow minute of the machine hits all of them."""
    results = [[contender() for contender in contenders] for _ in range(rounds)]
    return [list(column) for column in zip(*results, strict=True)]


def seconds_of(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def p99(values: Sequence[float]) -> float:
    return sorted(values)[len(values) * 99 // 100]
