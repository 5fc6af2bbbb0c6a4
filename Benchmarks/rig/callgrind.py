"""Counts of the gateway's user-space instructions, in all its threads."""

import re
import ssl
import subprocess
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

from clients.fetches import Fetcher
from results import BenchmarkError
from rig.lab import Lab
from rig.proxy import Proxy

# It is above `limits.recent_transactions`, from which on the gateway reuses its records.
SHORT_RUN = 1_500
LONG_RUN = 4_500
WINDOW = 2_000

Start = Callable[..., AbstractContextManager[Proxy]]
"""Starts a gateway under the command that it is given as `launcher`."""


def count_by_difference(lab: Lab, start: Start, fetcher: Fetcher) -> float:
    """Returns the instructions for one fetch, from the difference between a long run and a short one."""
    profile = lab.folder / "callgrind.out"

    def total(fetches: int) -> int:
        with start(launcher=_launcher(profile)) as gateway, fetcher(lab.tls(certificate=True), gateway) as fetch:
            for _ in range(fetches):
                fetch()
        return _total_in(profile)

    return (total(LONG_RUN) - total(SHORT_RUN)) / (LONG_RUN - SHORT_RUN)


def count_in_window(
    lab: Lab, start: Start, fetcher: Fetcher, fetches: int = WINDOW, tls: Callable[[], ssl.SSLContext] | None = None
) -> float:
    """Returns the instructions for one fetch, from a run in which callgrind counts only after a warm-up.

    This takes about half the time, and a start that varies plays no part. `tls` makes the client's context once the
    gateway runs, in place of that with the device's certificate.
    """
    profile = lab.folder / "callgrind.out"
    with (
        start(launcher=[*_launcher(profile), "--instr-atstart=no"]) as gateway,
        fetcher(tls() if tls else lab.tls(certificate=True), gateway) as fetch,
    ):
        for count, counting in (SHORT_RUN, "on"), (fetches, "off"):
            for _ in range(count):
                fetch()
            switch = ["vgdb", f"--pid={gateway.process.pid}", "--max-invoke-ms=0", "instrumentation", counting]
            subprocess.run(switch, check=True, capture_output=True)
    return _total_in(profile) / fetches


def _launcher(profile: Path) -> list[str]:
    return ["valgrind", "--tool=callgrind", f"--callgrind-out-file={profile}"]


def _total_in(profile: Path) -> int:
    total = re.search(r"^totals: (\d+)", profile.read_text(), re.MULTILINE)
    if not total:
        raise BenchmarkError("callgrind wrote no total")
    return int(total[1])
