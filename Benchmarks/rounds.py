"""Repeated measurements. A machine's speed drifts, so the contenders alternate within each round."""

import sys
import time
from collections.abc import Callable, Iterator, Mapping
from typing import TypeVar

Result = TypeVar("Result")


def interleave(title: str, rounds: int, contenders: Mapping[str, Callable[[], Result]]) -> dict[str, list[Result]]:
    results: dict[str, list[Result]] = {name: [] for name in contenders}
    order = list(contenders)
    for number in range(1, rounds + 1):
        for name in order:
            print(f"{title}, round {number} of {rounds}: {name}", file=sys.stderr)
            results[name].append(contenders[name]())
        order.reverse()
    return results


def for_seconds(seconds: float) -> Iterator[None]:
    """Yields at least once, and then until the time is up."""
    deadline = time.monotonic() + seconds
    yield
    while time.monotonic() < deadline:
        yield
