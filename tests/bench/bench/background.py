"""Repeats something while another thing is measured."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager


@contextmanager
def repeating(*steps: Callable[[], float], pause: float = 0) -> Iterator[list[float]]:
    """Each step repeats in a thread of its own. The list that it gives gathers what they return."""
    results: list[float] = []
    stop = threading.Event()

    def repeat(step: Callable[[], float]) -> None:
        results.append(step())
        while not stop.wait(pause):
            results.append(step())

    with ThreadPoolExecutor(len(steps)) as pool:
        threads = [pool.submit(repeat, step) for step in steps]
        try:
            yield results
        finally:
            stop.set()
        for thread in threads:
            thread.result()
