"""CPU time for a request to a published server, against HAProxy as a reverse proxy.

The loads are those of h1-h1 and h2-h2, straight to the listener, with the server's name in the handshake and the
session's cookie after the browser's others. Both proxies show the same certificate, verify the origin's, speak the
client's protocol to it over TLS, reuse their connections, and have one thread and no log. HAProxy compares the cookie
with a constant and leaves it in the request, so its work is not harder than the gateway's. The session is written
straight into the registry, so no provider takes part.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from clients.generators import BROWSER_HEADERS
from results import GATEWAY, Row
from rig.comparison import gateway_and_haproxy
from rig.gateway import ORIGIN_NAME, start_gateway
from rig.lab import Lab
from rig.named_origin import CERTIFICATE, HTTP1, HTTP2, OWN_CERTIFICATE, Protocol, start_named_origin
from rig.peers import haproxy_command
from rig.process import LOOPBACK, Process, reserved_port, serve
from rig.proxy import Proxy, Upstream
from rig.registry import add_visitor, new_registry
from rig.steady_state import measure_steady_state
from rounds import interleave

COOKIE = "__Host-sallyport-visit"


def run(lab: Lab) -> list[Row]:
    with start_named_origin(lab) as origin:
        server = origin.upstream(HTTP2.mode, ORIGIN_NAME)
        registry = new_registry(lab, server, "published")
        secret = add_visitor(lab, server, registry)
        starts = {GATEWAY: partial(_start_gateway, lab, registry), "haproxy": partial(_start_haproxy, lab, secret)}
        cookies = {"cookie": f"{BROWSER_HEADERS['cookie']}; {COOKIE}={secret}"}

        def sample(protocol: Protocol, contender: str) -> float:
            upstream = origin.upstream(protocol.mode, ORIGIN_NAME)
            with starts[contender](upstream, protocol) as (process, port):
                # A visitor's requests name the listener's port, and not the origin's.
                site = replace(upstream, port=port)
                proxy = Proxy(process, port, site, forward=False, server_name=ORIGIN_NAME, credentials=cookies)
                state = measure_steady_state(lab, origin, protocol.load, proxy, warm_up=protocol.warm_up)
                return state.microseconds_each

        def row(protocol: Protocol) -> Row:
            name = f"published-{protocol.name}"
            contenders = {each: partial(sample, protocol, each) for each in gateway_and_haproxy(lab)}
            samples = interleave(name, lab.options.rounds, contenders)
            return Row(name, "us/request", samples, against=["haproxy"], at_most=1)

        return [row(HTTP1), row(HTTP2)]


@contextmanager
def _start_gateway(lab: Lab, registry: Path, upstream: Upstream, protocol: Protocol) -> Iterator[tuple[Process, int]]:
    keys = {"protocol": protocol.alpn, "terminate": OWN_CERTIFICATE, "publish": True}
    with start_gateway(lab, upstream, rule_keys=keys, registry=registry, sign_in=True) as gateway:
        yield gateway.process, gateway.port


@contextmanager
def _start_haproxy(lab: Lab, secret: str, upstream: Upstream, protocol: Protocol) -> Iterator[tuple[Process, int]]:
    tls = f"ssl alpn {protocol.alpn} ca-file ca.pem verify required sni str({upstream.host})"
    with reserved_port() as port:
        lines = ["mode http", f"bind {LOOPBACK}:{port} ssl crt {CERTIFICATE}.both alpn h2,http/1.1"]
        lines += ["http-reuse always", f"http-request deny unless {{ req.cook({COOKIE}) -m str {secret} }}"]
        lines += [f"server origin {LOOPBACK}:{upstream.port} {tls}"]
        with serve(haproxy_command(lab, lines), [port], lab.folder, lab.proxy_cores()) as process:
            yield process, port
