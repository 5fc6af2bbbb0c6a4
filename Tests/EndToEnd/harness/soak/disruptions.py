"""What is done to the servers, to DNS and to the configuration, and what may follow from each."""

import contextlib
import itertools
import random
import time

from harness.configuration import change_configuration
from harness.soak.choices import RESOLVED_NAME, USERS
from harness.soak.transactions import Disruption

AFTER_A_KILL = {
    "connection_refused",
    "connection_terminated",
    "http_response_incomplete",
    # It died in its TLS handshake.
    "tls_protocol_error",
    # A tunnel passes on the end of a killed server's connection like any other.
    "ok",
}
# A lookup that began during an outage may fail those who join it afterwards, and a missing name is remembered for 2 s.
AFTERMATH_OF_SILENCE, AFTERMATH_OF_MISSING_NAME = 1, 3
LONGEST_WAIT = 5


class Disruptor:
    """A subclass provides `pause`, the range of seconds between its steps, and `steps`, which it takes in turn."""

    def __init__(self, site, seed):
        self.site = site
        self.dice = random.Random(f"{seed}/{type(self).__name__}")
        steps = self.steps()
        self.dice.shuffle(steps)
        self._steps = itertools.cycle(steps)

    def run(self):
        while not self.site.is_closing.wait(self.dice.uniform(*self.pause)):
            next(self._steps)()

    @contextlib.contextmanager
    def disrupting(self, kind, outcomes, aftermath=0, **scope):
        disruption = Disruption(kind, outcomes, scope)
        self.site.ledger.disruptions.append(disruption)
        yield disruption
        disruption.end = time.monotonic() + aftermath
        self.site.ledger.count(f"disruption: {kind}")

    def wait_a_while_for(self, condition):
        deadline = time.monotonic() + LONGEST_WAIT
        while not condition() and time.monotonic() < deadline and not self.site.is_closing.wait(0.02):
            pass

    def wait_for_download(self, **scope):
        """Waits for a slow body without length to be under way, since that is the one that could pass for whole."""

        def is_wanted(each):
            is_in_scope = all(getattr(each, name) == value for name, value in scope.items())
            is_fragile = each.kind == "request" and each.order.is_slow and not each.order.has_length
            return is_in_scope and is_fragile and each.order.verb != "upgrade" and each.is_in_download

        self.wait_a_while_for(lambda: any(map(is_wanted, self.site.ledger.open_transactions())))


class Killer(Disruptor):
    pause = (1, 3)

    def steps(self):
        return [lambda server=server: self._kill(server) for server in self.site.servers.values()]

    def _kill(self, server):
        self.wait_for_download(server=server.kind)
        with self.disrupting("kill", AFTER_A_KILL, server=server.kind):
            server.kill()
            server.start()


class NameBreaker(Disruptor):
    pause = (3, 8)

    def steps(self):
        return [self._withdraw_name, self._fall_silent]

    def _withdraw_name(self):
        with self.disrupting("missing name", {"dns_error"}, AFTERMATH_OF_MISSING_NAME, host=RESOLVED_NAME) as outage:
            self.site.lab.dns.withdraw(RESOLVED_NAME)
            self.wait_a_while_for(lambda: outage.victims)
            self.site.publish_name()

    def _fall_silent(self):
        dns = self.site.lab.dns
        with self.disrupting("silent DNS", {"dns_timeout"}, AFTERMATH_OF_SILENCE, host=RESOLVED_NAME) as outage:
            dns.answering.clear()
            self.wait_a_while_for(lambda: outage.victims)
            dns.answering.set()
        dns.queries.clear()


class Reloader(Disruptor):
    pause = (1, 5)

    def steps(self):
        return [self._change_nothing_that_matters, self._offer_invalid_file, self._shut_out_a_user]

    def _change_nothing_that_matters(self):
        with self.disrupting("harmless reload", set()):
            self.site.gateway.reload(deny=[f"host-{self.dice.getrandbits(32)}.test"])

    def _offer_invalid_file(self):
        gateway = self.site.gateway
        with self.disrupting("invalid reload", set()):
            change_configuration(gateway.file, misspelt="key")
            assert b"misspelt" in gateway.admin.request("POST", "/api/v1/reload").body
            change_configuration(gateway.file, misspelt=None)

    def _shut_out_a_user(self):
        site, user = self.site, self.dice.choice(list(USERS))
        self.wait_for_download(user=user)
        with self.disrupting("revoking reload", {"revoked", "not_allowed"}, user=user):
            site.gateway.reload(servers=site.rules(without=user))
            site.is_closing.wait(self.dice.uniform(0.2, 0.6))
            site.gateway.reload(servers=site.rules())
