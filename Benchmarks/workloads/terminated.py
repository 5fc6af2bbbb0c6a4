"""A request in a terminated tunnel, against the same `https://` request forwarded. All connections are kept alive.

- terminated-h1, terminated-h2: CPU time, with the loads of h1-h1 and h2-h2. The origin speaks the client's protocol,
  over TLS. The tunnel is a CONNECT of HTTP/1.1.
- -paths: the same under a rule with four `paths`, one of which decides, against the rule without them.
- -stream: the tunnel is a stream of an HTTP/2 connection, as a browser's is, so the gateway reads HTTP/2 twice.
- terminated-count: these in instructions, one request at a time as in `instructions`, but counted in one run.
- terminated-open: CPU time for a full handshake, the CONNECT, the client's handshake inside, 1 KiB fetched and the
  close, four at once with X25519. A sealed tunnel dials the origin, and a terminated one finds a pooled connection.

The load tools can't open a tunnel, so the carrier does. It slows the load, and a gateway that gets fewer requests in a
turn spends more on each. So the forwarded requests take the carrier too, which does the same work for both: it holds
the TLS connections to the gateway, with the device's certificate, and turns each read into one write. A tool speaks
plaintext into it to be forwarded, and TLS to be terminated. No request has a token. "no carrier" shows what the
carrier changes: it is the forwarded request straight from the tool, with a token. The notes give the rates.
"""

import ssl
import statistics
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial

from clients.carrier import carried
from clients.fetches import over_http1, over_http2
from clients.links import Http1Tunnel, Http2Tunnel, Link
from results import Row, Samples
from rig.callgrind import count_in_window
from rig.gateway import ORIGIN_NAME, TERMINATION_CA, Entry, start_gateway
from rig.lab import Lab
from rig.named_origin import HTTP1, HTTP2, Protocol, start_named_origin
from rig.origin import SMALL_PATH, Origin
from rig.proxy import Proxy
from rig.steady_state import SteadyState, measure_steady_state
from rounds import interleave
from workloads.tunnels import microseconds_to_open

FORWARDED = "forwarded"
NO_CARRIER = "no carrier"
SEALED = "sealed"
TERMINATED = "terminated"
WITH_PATHS = "with paths"
IN_A_STREAM = "in a stream"

PATHS = [
    {"prefix": "/admin", "allow": ["group:admins"]},
    {"prefix": "/api/v1/payroll", "allow": ["group:hr"]},
    {"prefix": "/reports", "methods": ["POST"], "allow": ["group:hr"]},
    {"prefix": SMALL_PATH, "allow": ["group:staff"]},
]


@dataclass(frozen=True)
class Tunnel:
    rule_keys: Entry
    open: Callable[[int, ssl.SSLContext, str], Link] = Http1Tunnel


TUNNELS = {
    SEALED: Tunnel({}),
    TERMINATED: Tunnel({"terminate": True}),
    WITH_PATHS: Tunnel({"terminate": True, "paths": PATHS}),
    IN_A_STREAM: Tunnel({"terminate": True}, Http2Tunnel),
}
WAYS = {HTTP1: [FORWARDED, TERMINATED, WITH_PATHS], HTTP2: [FORWARDED, TERMINATED, WITH_PATHS, IN_A_STREAM]}


def requests(lab: Lab) -> list[Row]:
    rows = []
    with start_named_origin(lab) as origin:
        for protocol, ways in WAYS.items():
            name = f"terminated-{protocol.name}"
            contenders = {way: partial(_steady_state, lab, origin, protocol, way) for way in [NO_CARRIER, *ways]}
            found = interleave(name, lab.options.rounds, contenders)
            samples = {way: [state.microseconds_each for state in states] for way, states in found.items()}
            rows += _rows(name, "us/request", samples, at_most=1.3, note=_rates(found))
    return rows


def count(lab: Lab) -> list[Row]:
    rows = []
    with start_named_origin(lab) as origin:
        for protocol, ways in WAYS.items():
            name = f"terminated-count-{protocol.name}"
            contenders = {way: partial(_instructions, lab, origin, protocol, way) for way in ways}
            rows += _rows(name, "1/request", interleave(name, 1, contenders))
    return rows


def opening(lab: Lab) -> list[Row]:
    with start_named_origin(lab) as origin:

        def sample(way: str) -> float:
            with _start_tunnels(lab, origin, HTTP1, way) as proxy:
                return microseconds_to_open(lab.options.seconds, _inner_tls(lab, way), proxy)

        contenders = {way: partial(sample, way) for way in (TERMINATED, SEALED)}
        samples = interleave("terminated-open", lab.options.rounds, contenders)
    return [Row("terminated-open", "us/tunnel", samples, subject=TERMINATED, against=[SEALED])]


def _rows(name: str, unit: str, samples: Samples, at_most: float | None = None, note: str = "") -> list[Row]:
    def of(*ways: str) -> Samples:
        return {way: samples[way] for way in ways if way in samples}

    rows = [
        Row(name, unit, of(TERMINATED, FORWARDED, NO_CARRIER), TERMINATED, [FORWARDED], at_most, note=note),
        Row(f"{name}-paths", unit, of(WITH_PATHS, TERMINATED), WITH_PATHS, [TERMINATED]),
        Row(f"{name}-stream", unit, of(IN_A_STREAM, FORWARDED), IN_A_STREAM, [FORWARDED]),
    ]
    return [row for row in rows if row.subject in samples]


def _rates(found: Mapping[str, Sequence[SteadyState]]) -> str:
    rates = {way: statistics.median(state.per_second for state in states) for way, states in found.items()}
    return "requests/s: " + ", ".join(f"{way} {rate:,.0f}" for way, rate in rates.items())


def _steady_state(lab: Lab, origin: Origin, protocol: Protocol, way: str) -> SteadyState:
    measure = partial(measure_steady_state, lab, origin, protocol.load, warm_up=protocol.warm_up)
    if way in TUNNELS:
        with _start_tunnels(lab, origin, protocol, way) as proxy:
            # The load tools accept any certificate, so they would not notice a tunnel that stayed sealed.
            with over_http1(_inner_tls(lab, way), proxy) as fetch:
                fetch()
            return measure(proxy)
    with _start_gateway(lab, origin, protocol, {}) as gateway:
        if way == NO_CARRIER:
            return measure(gateway)
        with carried(partial(Link, gateway.port, _outer_tls(lab), protocol.alpn)) as port:
            return measure(Proxy(gateway.process, port, gateway.upstream, forward=True, scheme="http", credentials={}))


def _instructions(lab: Lab, origin: Origin, protocol: Protocol, way: str) -> float:
    fetcher = over_http1 if protocol is HTTP1 else over_http2
    if way == FORWARDED:
        # With one request at a time, the carrier would change nothing.
        return count_in_window(lab, partial(_start_gateway, lab, origin, protocol, {}), fetcher)
    start = partial(_start_tunnels, lab, origin, protocol, way)
    return count_in_window(lab, start, fetcher, tls=partial(_inner_tls, lab, way))


def _start_gateway(
    lab: Lab, origin: Origin, protocol: Protocol, rule_keys: Entry, launcher: Sequence[str] = ()
) -> AbstractContextManager[Proxy]:
    upstream = origin.upstream(protocol.mode, ORIGIN_NAME)
    return start_gateway(lab, upstream, rule_keys={"protocol": protocol.alpn, **rule_keys}, launcher=launcher)


@contextmanager
def _start_tunnels(
    lab: Lab, origin: Origin, protocol: Protocol, way: str, launcher: Sequence[str] = ()
) -> Iterator[Proxy]:
    """Starts a gateway, and yields a port at which each connection is a new tunnel to the origin."""
    tunnel = TUNNELS[way]
    with (
        _start_gateway(lab, origin, protocol, tunnel.rule_keys, launcher) as gateway,
        carried(partial(tunnel.open, gateway.port, _outer_tls(lab), gateway.upstream.authority)) as port,
    ):
        yield Proxy(gateway.process, port, gateway.upstream, forward=False, server_name=ORIGIN_NAME, credentials={})


def _outer_tls(lab: Lab) -> ssl.SSLContext:
    return lab.tls(certificate=True, x25519=True)


def _inner_tls(lab: Lab, way: str) -> ssl.SSLContext:
    """Returns a context that trusts only the party which should answer inside the tunnel."""
    return lab.tls(certificate=False, x25519=True, ca="ca.pem" if way == SEALED else TERMINATION_CA["certificate"])
