"""What one run of the benchmark was asked to do."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[3]


@dataclass(frozen=True)
class Options:
    binary: Path
    directory: Path
    seconds: int
    rounds: int
    rows: int
    seed: int
    verbose: bool

    @property
    def scratch(self) -> Path:
        """Emptied for each scenario."""
        return self.directory / f"scratch-{os.getpid()}"


class BenchError(Exception):
    """An error or a disagreement, after which a figure would mean nothing."""


def ensure(condition: object, message: str) -> None:
    if not condition:
        raise BenchError(message)


def note(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
