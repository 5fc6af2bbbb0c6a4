"""Faults that are injected into the servers, DNS and the configuration, and the outcomes that each may cause."""

import contextlib
import itertools
import random
import time

from harness.configuration import change_configuration
from harness.soak.transactions import Disruption
from harness.soak.workload import RESOLVED_NAME, USERS

OUTCOMES_AFTER_KILL = {
    "connection_refused",
    "connection_terminated",
    "http_response_incomplete",
    # The server died during its TLS handshake.
    "tls_protocol_error",
    # A tunnel passes on the end of a killed server's connection like any other.
    "ok",
}
# A lookup that began during an outage may fail those who join it afterwards, and a missing name is remembered for 2 s.
GRACE_AFTER_DNS_TIMEOUT = 1
GRACE_AFTER_MISSING_NAME = 3
LONGEST_WAIT = 5


class Disruptor:
    """The base class of fault injectors.

    A subclass provides `steps`, which run in turn, and `pause`, the range of seconds between them.
    """

    def __init__(self, environment, seed):
        self.environment = environment
        self.generator = random.Random(f"{seed}/{type(self).__name__}")
        steps = self.steps()
        self.generator.shuffle(steps)
        self._steps = itertools.cycle(steps)

    def run(self):
        while not self.environment.is_closing.wait(self.generator.uniform(*self.pause)):
            next(self._steps)()

    @contextlib.contextmanager
    def disrupting(self, kind, outcomes, grace_period=0, **scope):
        disruption = Disruption(kind, outcomes, scope)
        self.environment.tracker.disruptions.append(disruption)
        yield disruption
        disruption.end = time.monotonic() + grace_period
        self.environment.tracker.count(f"disruption: {kind}")

    def wait_briefly_for(self, condition):
        deadline = time.monotonic() + LONGEST_WAIT
        while not condition() and time.monotonic() < deadline and not self.environment.is_closing.wait(0.02):
            pass

    def wait_for_download(self, **scope):
        """Waits for a slow body without a length to be under way. Only that could look whole when cut."""

        def is_wanted(each):
            is_in_scope = all(getattr(each, name) == value for name, value in scope.items())
            is_slow_without_length = each.kind == "request" and each.spec.is_slow and not each.spec.has_length
            return is_in_scope and is_slow_without_length and each.spec.operation != "upgrade" and each.is_in_download

        self.wait_briefly_for(lambda: any(map(is_wanted, self.environment.tracker.open_transactions())))


class ServerKiller(Disruptor):
    """A disruptor that kills and restarts each server."""

    pause = (1, 3)

    def steps(self):
        return [lambda server=server: self._kill(server) for server in self.environment.servers.values()]

    def _kill(self, server):
        self.wait_for_download(server=server.kind)
        with self.disrupting("kill", OUTCOMES_AFTER_KILL, server=server.kind):
            server.kill()
            server.start()


class DNSBreaker(Disruptor):
    """A disruptor that withdraws a name, or stops the name server from answering."""

    pause = (3, 8)

    def steps(self):
        return [self._withdraw_name, self._stop_answering]

    def _withdraw_name(self):
        with self.disrupting("missing name", {"dns_error"}, GRACE_AFTER_MISSING_NAME, host=RESOLVED_NAME) as outage:
            self.environment.lab.dns.withdraw(RESOLVED_NAME)
            self.wait_briefly_for(lambda: outage.failure_count)
            self.environment.publish_name()

    def _stop_answering(self):
        dns = self.environment.lab.dns
        with self.disrupting("silent DNS", {"dns_timeout"}, GRACE_AFTER_DNS_TIMEOUT, host=RESOLVED_NAME) as outage:
            dns.answering.clear()
            self.wait_briefly_for(lambda: outage.failure_count)
            dns.answering.set()
        dns.queries.clear()


class Reloader(Disruptor):
    """A disruptor that reloads a harmless change, an invalid file, or a file that revokes a user."""

    pause = (1, 5)

    def steps(self):
        return [self._reload_harmless_change, self._reload_invalid_file, self._revoke_a_user]

    def _reload_harmless_change(self):
        with self.disrupting("harmless reload", set()):
            self.environment.gateway.reload(deny=[f"host-{self.generator.getrandbits(32)}.test"])

    def _reload_invalid_file(self):
        gateway = self.environment.gateway
        with self.disrupting("invalid reload", set()):
            change_configuration(gateway.file, misspelt="key")
            assert b"misspelt" in gateway.admin.request("POST", "/api/v1/reload").body
            change_configuration(gateway.file, misspelt=None)

    def _revoke_a_user(self):
        environment = self.environment
        user = self.generator.choice(list(USERS))
        self.wait_for_download(user=user)
        with self.disrupting("revoking reload", {"revoked", "not_allowed"}, user=user):
            environment.gateway.reload(servers=environment.rules(without=user))
            environment.is_closing.wait(self.generator.uniform(0.2, 0.6))
            environment.gateway.reload(servers=environment.rules())
