"""Tunnels as streams of an HTTP/2 connection that is already there.

- stream-open: CPU time for the CONNECT, 1 KiB fetched and the close, four at once, against the same work with a full
  handshake as in `open`. That handshake is also shown with an X25519 key share, in case the system chooses another.
- stream-idle: growth of resident memory over 3,600 tunnels that have each fetched 1 KiB. They are spread over four
  connections, each of which holds 100 tunnels beforehand.
"""

import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial

from clients.fetches import open_and_fetch, use_tunnels
from clients.http2 import Http2Client
from results import Row
from rig.gateway import start_gateway
from rig.lab import Lab
from rig.origin import start_origin
from rig.proxy import Proxy, ProxyMode
from rounds import for_seconds, interleave
from workloads.tunnels import OPENERS, SETTLE_SECONDS, microseconds_to_open

CONNECTIONS = 4
BATCH = 100
IDLE_BATCHES = 9


def run(lab: Lab) -> list[Row]:
    with start_origin(lab) as origin:

        def sample(measure: Callable[[Proxy], float]) -> float:
            with start_gateway(lab, origin.upstream(ProxyMode.TUNNEL)) as gateway:
                return measure(gateway)

        handshake = partial(microseconds_to_open, lab.options.seconds)
        ways = {
            "stream": partial(_microseconds_to_open, lab),
            "handshake": partial(handshake, lab.tls(certificate=True)),
            "X25519 handshake": partial(handshake, lab.tls(certificate=True, x25519=True)),
        }
        cpu = interleave("stream-open", lab.options.rounds, {name: partial(sample, way) for name, way in ways.items()})
        idle = {"stream": partial(sample, partial(_kibibytes_while_idle, lab))}
        memory = interleave("stream-idle", lab.options.rounds, idle)
    return [
        Row("stream-open", "us/tunnel", cpu, subject="stream", against=["handshake"], at_most=1 / 20),
        Row("stream-idle", "KiB/tunnel", memory, subject="stream", at_most=4, absolute=True),
    ]


def _microseconds_to_open(lab: Lab, proxy: Proxy) -> float:
    with _dial(lab, proxy) as client:

        def open_many(seconds: float) -> int:
            opened = 0
            for _ in for_seconds(seconds):
                use_tunnels(client, OPENERS)
                opened += OPENERS
            return opened

        open_many(lab.options.seconds / 10)
        return proxy.process.microseconds_each(partial(open_many, lab.options.seconds))


def _kibibytes_while_idle(lab: Lab, proxy: Proxy) -> float:
    with ExitStack() as stack:
        clients = [stack.enter_context(_dial(lab, proxy)) for _ in range(CONNECTIONS)]
        for client in clients:
            open_and_fetch(client, BATCH)
        before = proxy.process.resident_kib()
        opened = sum(len(open_and_fetch(client, BATCH)) for client in clients * IDLE_BATCHES)
        time.sleep(SETTLE_SECONDS)
        return (proxy.process.resident_kib() - before) / opened


def _dial(lab: Lab, proxy: Proxy) -> closing[Http2Client]:
    return closing(Http2Client(proxy.port, lab.tls(certificate=True), proxy.upstream))
