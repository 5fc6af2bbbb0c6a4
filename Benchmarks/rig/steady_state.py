"""Measurement of the middle of a load, without the handshakes at its start or the closing at its end."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from results import BenchmarkError
from rig.lab import Lab
from rig.origin import Origin
from rig.proxy import Proxy

WARM_UP = 0.7
COOL_DOWN = 0.2

Load = Callable[[Lab, Proxy, float], None]


@dataclass(frozen=True)
class SteadyState:
    microseconds_each: float
    per_second: float


def measure_steady_state(
    lab: Lab, origin: Origin, load: Load, proxy: Proxy, seconds: float | None = None, warm_up: float = WARM_UP
) -> SteadyState:
    """Measures CPU time and rate. The origin counts the requests, and the load checks every response."""
    seconds = seconds or lab.options.seconds

    def read() -> tuple[int, float, float]:
        return origin.requests_served(), proxy.process.cpu_seconds(), time.monotonic()

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(load, lab, proxy, warm_up + seconds + COOL_DOWN)
        time.sleep(warm_up)
        first = read()
        time.sleep(seconds)
        last = read()
        running.result()
    served, cpu, elapsed = (after - before for before, after in zip(first, last, strict=True))
    # The origin counts the second reading too.
    if not (requests := served - 1):
        raise BenchmarkError("no request reached the origin while it was watched")
    return SteadyState(cpu / requests * 1e6, requests / elapsed)
