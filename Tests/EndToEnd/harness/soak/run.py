"""The course of a soak: warm up, measure at rest, go on, and measure at rest again."""

import contextlib
import gc
import itertools
import os
import threading
import time
from dataclasses import dataclass
from pathlib import Path

from harness.soak.choices import PROFILES
from harness.soak.coverage import missing_from
from harness.soak.disruptions import Killer, NameBreaker, Reloader
from harness.soak.site import Site
from harness.soak.visits import Visit
from harness.streams import KiB, MiB
from harness.waiting import wait_until

WARM_UP_SHARE = 0.25
# A short run, or one on a busy machine, may go on this much longer to show everything.
OVERTIME = 120


@dataclass
class Rest:
    """The gateway without devices. Memory is in bytes."""

    descriptors: int
    memory: int
    memory_of_test: int


class Soak:
    def __init__(self, lab, seconds, seed):
        self._seed = seed
        self._site = site = Site(lab)
        self.ledger = site.ledger
        self._log = lab.own(site.gateway.log.open("rb"))
        self._disruptors = [kind(site, seed) for kind in (Killer, NameBreaker, Reloader)]
        self._visit_counts = {profile: itertools.count() for profile in PROFILES}
        self._seconds_of_traffic = 0
        self._rounds = itertools.count()

        self.cold = self._measure()
        self._carry_traffic(seconds * WARM_UP_SHARE)
        self.warm = self._rest()
        self._carry_traffic(seconds * (1 - WARM_UP_SHARE), OVERTIME)
        self.end = self._rest()
        self._close()

    def __str__(self):
        ledger, rests = self.ledger, (self.cold, self.warm, self.end)
        lines = [
            *(f"{count:8}  {kind}" for kind, count in sorted(ledger.examples.items())),
            f"seed {self._seed}, {self._seconds_of_traffic:.0f} s: {ledger.transaction_count} transactions, "
            f"{ledger.byte_count / MiB:.0f} MiB of bodies checked, {len(ledger.faults)} faults",
            f"{ledger.record_count} records; {ledger.unrecorded_count} dropped before any answer have none",
            "cold, warm and at the end:",
            "  descriptors: " + ", ".join(str(rest.descriptors) for rest in rests),
            "  memory in MiB: " + ", ".join(f"{rest.memory / MiB:.1f}" for rest in rests),
            "  the test's own: " + ", ".join(f"{rest.memory_of_test / MiB:.1f}" for rest in rests),
        ]
        return "\n".join(lines)

    def _carry_traffic(self, seconds, overtime=0):
        site, ledger, start = self._site, self.ledger, time.monotonic()
        site.is_closing.clear()
        threads = [self._beside(self._be_device, profile) for profile in PROFILES]
        threads += [self._beside(disruptor.run) for disruptor in self._disruptors]
        try:
            while not ledger.faults and time.monotonic() < start + seconds + overtime * bool(self._missing):
                self._keep_books()
        finally:
            site.is_closing.set()
        self._seconds_of_traffic += time.monotonic() - start
        while any(thread.is_alive() for thread in threads):
            self._keep_books()

    @property
    def _missing(self):
        return missing_from(self.ledger.examples)

    def _beside(self, function, *arguments):
        def run():
            with self.ledger.noting_faults(function):
                function(*arguments)

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        return thread

    def _be_device(self, profile):
        while not self._site.is_closing.is_set():
            Visit(self._site, profile, f"{self._seed}/{profile}/{next(self._visit_counts[profile])}").run()

    def _keep_books(self):
        time.sleep(0.1)
        self.ledger.read(self._log)
        self.ledger.settle()
        # Python counts objects and not bytes, so it would leave the bodies of closed connections lying for long.
        if next(self._rounds) % 30 == 0:
            gc.collect()

    def _rest(self):
        """Waits for the pools and the push store to empty, and for sockets that linger."""
        gateway = self._site.gateway
        gauges = ["open_connections", "open_tunnels", "idle_server_connections", "push_store_bytes"]
        with self.ledger.noting_faults("the gateway at rest"):
            for gauge in gauges:
                wait_until(lambda name=gauge: not gateway.admin.metric(f"sallyport_{name}"), f"no {gauge}", 0.2)
        with contextlib.suppress(TimeoutError):
            wait_until(lambda: gateway.process.descriptor_count <= self.cold.descriptors, "sockets to close", 0.1)
        return self._measure()

    def _measure(self):
        process = self._site.gateway.process
        assert process.is_running, f"the gateway has died: {process.output[-8000:]}"
        return Rest(process.descriptor_count, _anonymous_memory(process.id), _anonymous_memory(os.getpid()))

    def _close(self):
        site, ledger = self._site, self.ledger
        counted = site.gateway.admin.metric("sallyport_transactions_total")
        with ledger.noting_faults("the gateway's exit"):
            site.gateway.stop()
        ledger.read(self._log)
        ledger.settle(timeout=0)
        with ledger.noting_faults("the metrics"):
            assert counted == ledger.record_count
        for server in site.servers.values():
            with ledger.noting_faults(f"the {server.kind} server"):
                server.kill()


def _anonymous_memory(process_id):
    """Leaves out the pages of programs and libraries, which the kernel loads and drops as it likes."""
    status = Path(f"/proc/{process_id}/status").read_text()
    return sum(int(status.split(name)[1].split()[0]) for name in ("RssAnon:", "VmSwap:")) * KiB
