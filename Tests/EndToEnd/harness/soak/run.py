"""The phases of a soak: warm up, measure when idle, run, and measure when idle again."""

import contextlib
import gc
import itertools
import os
import threading
import time
from dataclasses import dataclass
from pathlib import Path

from harness.soak.client_sessions import ClientSession
from harness.soak.coverage import missing_from
from harness.soak.disruptions import DNSBreaker, Reloader, ServerKiller
from harness.soak.environment import Environment
from harness.soak.workload import PROFILES
from harness.streams import KiB, MiB
from harness.waiting import wait_until

WARM_UP_SHARE = 0.25
# A short run, or one on a busy machine, may go on this much longer to show everything.
OVERTIME = 120


@dataclass
class ResourceUsage:
    """What the gateway uses while it has no clients. Memory is in bytes."""

    descriptors: int
    memory: int
    memory_of_test: int


class Soak:
    """One run of the soak. Creating it runs it, and its attributes hold the results."""

    def __init__(self, lab, seconds, seed):
        self._seed = seed
        environment = Environment(lab)
        self._environment = environment
        self.tracker = environment.tracker
        self._log = lab.own(environment.gateway.log.open("rb"))
        self._disruptors = [kind(environment, seed) for kind in (ServerKiller, DNSBreaker, Reloader)]
        self._session_counts = {profile: itertools.count() for profile in PROFILES}
        self._seconds_of_traffic = 0
        self._rounds = itertools.count()

        self.cold = self._measure()
        self._run_traffic(seconds * WARM_UP_SHARE)
        self.warm = self._measure_when_idle()
        self._run_traffic(seconds * (1 - WARM_UP_SHARE), OVERTIME)
        self.end = self._measure_when_idle()
        self._close()

    def __str__(self):
        tracker = self.tracker
        usages = (self.cold, self.warm, self.end)
        lines = [
            *(f"{count:8}  {kind}" for kind, count in sorted(tracker.coverage.items())),
            f"seed {self._seed}, {self._seconds_of_traffic:.0f} s: {tracker.transaction_count} transactions, "
            f"{tracker.byte_count / MiB:.0f} MiB of bodies checked, {len(tracker.faults)} faults",
            f"{tracker.record_count} records; {tracker.unrecorded_count} dropped before any answer have none",
            "cold, warm and at the end:",
            "  descriptors: " + ", ".join(str(usage.descriptors) for usage in usages),
            "  memory in MiB: " + ", ".join(f"{usage.memory / MiB:.1f}" for usage in usages),
            "  the test's own: " + ", ".join(f"{usage.memory_of_test / MiB:.1f}" for usage in usages),
        ]
        return "\n".join(lines)

    def _run_traffic(self, seconds, overtime=0):
        environment = self._environment
        tracker = self.tracker
        start = time.monotonic()
        environment.is_closing.clear()
        threads = [self._start_thread(self._run_client, profile) for profile in PROFILES]
        threads += [self._start_thread(disruptor.run) for disruptor in self._disruptors]
        try:
            while not tracker.faults and time.monotonic() < start + seconds + overtime * bool(self._missing):
                self._match_records()
        finally:
            environment.is_closing.set()
        self._seconds_of_traffic += time.monotonic() - start
        while any(thread.is_alive() for thread in threads):
            self._match_records()

    @property
    def _missing(self):
        return missing_from(self.tracker.coverage)

    def _start_thread(self, function, *arguments):
        def run():
            with self.tracker.collecting_faults(function):
                function(*arguments)

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        return thread

    def _run_client(self, profile):
        while not self._environment.is_closing.is_set():
            ClientSession(
                self._environment, profile, f"{self._seed}/{profile}/{next(self._session_counts[profile])}"
            ).run()

    def _match_records(self):
        time.sleep(0.1)
        self.tracker.read(self._log)
        self.tracker.check_finished()
        # Python counts objects and not bytes, so it would leave the bodies of closed connections lying for long.
        if next(self._rounds) % 30 == 0:
            gc.collect()

    def _measure_when_idle(self):
        """Waits for the pools and the push store to empty and for sockets to close, then measures."""
        gateway = self._environment.gateway
        gauges = ["open_connections", "open_tunnels", "idle_server_connections", "push_store_bytes"]
        with self.tracker.collecting_faults("the gateway at rest"):
            for gauge in gauges:
                wait_until(lambda name=gauge: not gateway.admin.metric(f"sallyport_{name}"), f"no {gauge}", 0.2)
        with contextlib.suppress(TimeoutError):
            wait_until(lambda: gateway.process.descriptor_count <= self.cold.descriptors, "sockets to close", 0.1)
        return self._measure()

    def _measure(self):
        process = self._environment.gateway.process
        assert process.is_running, f"the gateway has died: {process.output[-8000:]}"
        return ResourceUsage(process.descriptor_count, _anonymous_memory(process.id), _anonymous_memory(os.getpid()))

    def _close(self):
        environment = self._environment
        tracker = self.tracker
        counted = environment.gateway.admin.metric("sallyport_transactions_total")
        with tracker.collecting_faults("the gateway's exit"):
            environment.gateway.stop()
        tracker.read(self._log)
        tracker.check_finished(timeout=0)
        with tracker.collecting_faults("the metrics"):
            assert counted == tracker.record_count
        for server in environment.servers.values():
            with tracker.collecting_faults(f"the {server.kind} server"):
                server.kill()


def _anonymous_memory(process_id):
    """Returns a process's memory without the pages of its files, which the kernel loads and drops freely."""
    status = Path(f"/proc/{process_id}/status").read_text()
    return sum(int(status.split(name)[1].split()[0]) for name in ("RssAnon:", "VmSwap:")) * KiB
