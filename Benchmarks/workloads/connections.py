"""Many connections: what they do to the cost of a request, and how two workers share them.

Connections are opened and used once beforehand. The client then goes round all of them with 50 requests in flight, so
the handshakes, the size of a batch and the pool of connections to the origin are the same whatever their number.

- connections: CPU time for each request with 5,000 connections, against 500. Two gateways stay up for all rounds.
- balance: the CPU time of the busier of two workers against that of the other, with 1,000 connections. The workers are
  the two busiest threads. The kernel deals out connections by a hash, which alone makes a ratio near 1.05.
"""

import sys
from contextlib import ExitStack
from functools import partial

from clients.http1 import round_robin, warm_clients
from results import Row
from rig.gateway import start_gateway
from rig.lab import Lab
from rig.origin import start_origin
from rig.proxy import ProxyMode, Upstream
from rounds import interleave

MANY = "5,000 connections"
FEW = "500 connections"
COUNTS = {MANY: 5000, FEW: 500}
SHARED_CONNECTIONS = 1000


def scaling(lab: Lab) -> list[Row]:
    with start_origin(lab) as origin, ExitStack() as stack:
        contenders = {}
        for name, count in COUNTS.items():
            print(f"connections: opening {name}", file=sys.stderr)
            gateway = stack.enter_context(start_gateway(lab, origin.upstream(ProxyMode.TO_HTTP1)))
            clients = stack.enter_context(warm_clients(gateway, lab.tls(certificate=True, x25519=True), count))
            round_robin(clients, lab.options.seconds / 10)
            work = partial(round_robin, clients, lab.options.seconds)
            contenders[name] = partial(gateway.process.microseconds_each, work)
        samples = interleave("connections", lab.options.rounds, contenders)
    return [Row("connections", "us/request", samples, subject=MANY, against=[FEW], at_most=1.2)]


def balance(lab: Lab) -> list[Row]:
    with start_origin(lab) as origin:
        measure = partial(_busier_share, lab, origin.upstream(ProxyMode.TO_HTTP1))
        busier = interleave("balance", lab.options.rounds, {"two workers": measure})["two workers"]
    samples = {"busier worker": busier, "other worker": [100 - share for share in busier]}
    return [Row("balance", "% of CPU", samples, subject="busier worker", against=["other worker"], at_most=1.2)]


def _busier_share(lab: Lab, upstream: Upstream) -> float:
    context = lab.tls(certificate=True, x25519=True)
    with (
        start_gateway(lab, upstream, workers=2) as gateway,
        warm_clients(gateway, context, SHARED_CONNECTIONS) as clients,
    ):
        before = gateway.process.cpu_seconds_by_thread()
        round_robin(clients, lab.options.seconds)
        after = gateway.process.cpu_seconds_by_thread()
    *_, other, busier = sorted(seconds - before.get(thread, 0) for thread, seconds in after.items())
    return 100 * busier / (busier + other)
