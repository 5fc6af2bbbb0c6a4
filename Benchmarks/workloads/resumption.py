"""CPU time for a connection whose session is resumed, against one with a full mutual handshake.

Each connection makes one forwarded request, which shows that the identity survived and brings the ticket for the next
connection. The gateway has two workers and the kernel picks one for each connection, so about half of the tickets are
redeemed on the other loop. One that is not accepted fails the row. Both kinds offer an X25519 key share, as browsers
do, since resumption saves the signatures and not the key exchange.
"""

import ssl
from contextlib import closing
from functools import partial

from clients.http1 import Http1Client
from results import BenchmarkError, Row
from rig.gateway import start_gateway
from rig.lab import Lab
from rig.origin import start_origin
from rig.proxy import Proxy, ProxyMode, Upstream
from rounds import for_seconds, interleave


def run(lab: Lab) -> list[Row]:
    with start_origin(lab) as origin:
        measure = partial(_microseconds_to_connect, lab, origin.upstream(ProxyMode.TO_HTTP1))
        contenders = {"resumed": partial(measure, resume=True), "full": partial(measure, resume=False)}
        samples = interleave("resume", lab.options.rounds, contenders)
    return [Row("resume", "us/connection", samples, subject="resumed", against=["full"], at_most=1 / 3)]


def _microseconds_to_connect(lab: Lab, upstream: Upstream, *, resume: bool) -> float:
    context = lab.tls(certificate=True, x25519=True)
    with start_gateway(lab, upstream, workers=2) as gateway:

        def connect_many(seconds: float, ticket: ssl.SSLSession | None) -> int:
            made = 0
            for _ in for_seconds(seconds):
                ticket = _connect(gateway, context, ticket, resume=resume)
                made += 1
            return made

        connect_many(lab.options.seconds / 10, _first_ticket(gateway, context))
        ticket = _first_ticket(gateway, context)
        return gateway.process.microseconds_each(partial(connect_many, lab.options.seconds, ticket))


def _first_ticket(proxy: Proxy, context: ssl.SSLContext) -> ssl.SSLSession | None:
    return _connect(proxy, context, None, resume=False)


def _connect(
    proxy: Proxy, context: ssl.SSLContext, ticket: ssl.SSLSession | None, *, resume: bool
) -> ssl.SSLSession | None:
    with closing(Http1Client(proxy, context, ticket if resume else None)) as client:
        client.fetch_small()
        if resume and not client.socket.session_reused:
            raise BenchmarkError("the gateway did not resume a session")
        return client.socket.session
