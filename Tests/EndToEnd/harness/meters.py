"""Counters of a gateway's allocations and system calls. Unlike timings, they are stable on a busy machine."""

import re
import struct
from collections import Counter
from pathlib import Path

from harness.processes import run


class Meter:
    """The base class of counters. A subclass provides `launcher`, a prefix for the gateway's command, and `read`."""

    def mean_counts(self, repeats, step):
        """Warms up, and returns the mean counts for one call of `step`."""
        for _ in range(repeats):
            step()
        before = self.read()
        for _ in range(repeats):
            step()
        return Counter({name: count / repeats for name, count in (self.read() - before).items()})


class Allocations(Meter):
    """A counter of allocations, through a preloaded library."""

    def __init__(self, lab):
        library = lab.folder / "count_allocations.so"
        self._counts = lab.folder / "allocations"
        source = Path(__file__).with_name("count_allocations.c")
        run("clang", "-shared", "-fPIC", "-O", source, "-lcrypto", "-o", library).check_returncode()
        self._counts.write_bytes(bytes(16))
        self.launcher = ["env", f"LD_PRELOAD={library}", f"ALLOCATION_COUNTS={self._counts}"]

    def read(self):
        own, openssl = struct.unpack("qq", self._counts.read_bytes())
        assert own > 0, "the counter is not loaded"
        return Counter(own=own, openssl=openssl)


class SystemCalls(Meter):
    """A counter of system calls, through strace."""

    def __init__(self, lab):
        self._trace = lab.folder / "trace"
        # With -D the gateway keeps the process id, and so gets the test's signals.
        self.launcher = ["strace", "-D", "-f", "-qq", "-o", self._trace]

    def read(self):
        return Counter(re.findall(r"^\d+ +(\w+)\(", self._trace.read_text(errors="replace"), re.MULTILINE))
