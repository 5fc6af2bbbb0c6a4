"""Tunnels that each have a connection of their own, with a client certificate, against the peers.

- bulk: CPU time for each GiB, downloaded in bodies of 256 MiB through one tunnel.
- open: CPU time for a full handshake, the CONNECT, 1 KiB fetched and the close, with four clients at once.
- idle: growth of resident memory over 800 tunnels that have each fetched 1 KiB, after 50 that warm the allocator.

Certificates are P-256. The client offers the key share that the system's OpenSSL configuration chooses, which is a
large part of `open` for every contender. Each proxy picks the cipher by its own default, which counts in `bulk`: the
gateway prefers AES-128-GCM, and the peers AES-256-GCM. Every body is compared with the origin's.
"""

import ssl
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

from clients.http1 import Http1Client, warm_clients
from results import Row
from rig.comparison import compare_proxies
from rig.lab import Lab
from rig.origin import LARGE_SIZE, start_origin
from rig.proxy import Proxy, ProxyMode
from rounds import for_seconds

OPENERS = 4
WARM_TUNNELS = 50
IDLE_TUNNELS = 800
SETTLE_SECONDS = 0.5


def bulk(lab: Lab) -> list[Row]:
    return [_row(lab, "bulk", "s/GiB", partial(_seconds_per_gibibyte, lab.options.seconds), at_most=0.8)]


def opening(lab: Lab) -> list[Row]:
    return [_row(lab, "open", "us/tunnel", partial(microseconds_to_open, lab.options.seconds), at_most=0.9)]


def idle(lab: Lab) -> list[Row]:
    return [_row(lab, "idle", "KiB/tunnel", _kibibytes_while_idle, at_most=0.95)]


def microseconds_to_open(seconds: float, context: ssl.SSLContext, proxy: Proxy) -> float:
    def open_many(duration: float) -> int:
        opened = 0
        for _ in for_seconds(duration):
            with closing(Http1Client(proxy, context)) as client:
                client.fetch_small()
            opened += 1
        return opened

    open_many(seconds / 10)
    with ThreadPoolExecutor(OPENERS) as pool:
        return proxy.process.microseconds_each(lambda: sum(pool.map(open_many, [seconds] * OPENERS)))


def _seconds_per_gibibyte(seconds: float, context: ssl.SSLContext, proxy: Proxy) -> float:
    with warm_clients(proxy, context, 1) as (client,):
        before = proxy.process.cpu_seconds()
        received = 0
        for _ in for_seconds(seconds):
            client.fetch_large()
            received += LARGE_SIZE
        return (proxy.process.cpu_seconds() - before) / (received / (1 << 30))


def _kibibytes_while_idle(context: ssl.SSLContext, proxy: Proxy) -> float:
    with warm_clients(proxy, context, WARM_TUNNELS):
        before = proxy.process.resident_kib()
        with warm_clients(proxy, context, IDLE_TUNNELS):
            time.sleep(SETTLE_SECONDS)
            return (proxy.process.resident_kib() - before) / IDLE_TUNNELS


def _row(lab: Lab, name: str, unit: str, measure: Callable[[ssl.SSLContext, Proxy], float], at_most: float) -> Row:
    with start_origin(lab) as origin:
        samples = compare_proxies(
            lab, name, origin.upstream(ProxyMode.TUNNEL), partial(measure, lab.tls(certificate=True))
        )
    return Row(name, unit, samples, against=lab.options.peers, at_most=at_most)
