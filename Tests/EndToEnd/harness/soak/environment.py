"""The gateway, its servers and its name server."""

import threading

from harness.configuration import rule, token_entry
from harness.gateway import Gateway
from harness.origins import NAME
from harness.soak.server import KINDS
from harness.soak.server_process import ServerProcess
from harness.soak.tracker import Tracker
from harness.soak.workload import RESOLVED_NAME, USERS

# Short enough for a run to see them end, and long enough that a busy machine doesn't end them.
TIMEOUTS = {"dns": "2s", "idle": "6s", "pool": "2s", "push": "2s"}


class Environment:
    """The processes of one soak, and the state that its threads share."""

    def __init__(self, lab):
        self.lab = lab
        self.tracker = Tracker()
        self.is_closing = threading.Event()
        self.trust = lab.pki.client_context("intranet-ca", alpn=["http/1.1"])
        self.servers = {kind: ServerProcess(lab, kind) for kind in KINDS}
        self.publish_name()
        tokens = [token_entry(login["token"], user) for user, login in USERS.items() if "token" in login]
        self.gateway = Gateway(
            lab,
            workers=3,
            clients={"tokens": tokens},
            servers=self.rules(),
            timeouts=TIMEOUTS,
            # With stale answers, no task would fail during an outage of DNS.
            dns={"stale": "0s"},
            # A small ring is already full when memory is first measured.
            limits={"recent_transactions": 50},
        )

    def publish_name(self):
        self.lab.dns.publish(RESOLVED_NAME, "127.0.0.1", ttl=1)

    def rules(self, without=None):
        settings = {"allow": [f"user:{user}" for user in USERS if user != without], "networks": "127.0.0.1/32"}
        return [
            rule(server, host=host, protocol="h2c" if kind == "h2c" else "auto", **settings)
            for host in (NAME, RESOLVED_NAME)
            for kind, server in self.servers.items()
        ]
