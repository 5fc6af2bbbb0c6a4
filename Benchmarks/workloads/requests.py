"""CPU time for each forwarded request, against the peers.

A row's name gives the client's protocol, over TLS, and then the origin's: HTTP/1.1 in the clear, or HTTP/2 over TLS.
The request has a token and a browser's fields, and the response 1 KiB. HTTP/1.1 comes from wrk on 64 connections, and
HTTP/2 from h2load with 16 streams on each of 8. The proxy has one core, and the load and the origin share another. The
figure is the proxy's own CPU time after a warm-up, so it holds even where the load is the slower party.
"""

from clients.generators import h2load, wrk
from results import Row
from rig.comparison import compare_proxies
from rig.lab import Lab
from rig.origin import start_origin
from rig.proxy import Proxy, ProxyMode
from rig.steady_state import Load, measure_steady_state


def h1_h1(lab: Lab) -> list[Row]:
    return [_row(lab, "h1-h1", wrk, ProxyMode.TO_HTTP1, at_most=0.9)]


def h2_h1(lab: Lab) -> list[Row]:
    return [_row(lab, "h2-h1", h2load, ProxyMode.TO_HTTP1, at_most=1)]


def h2_h2(lab: Lab) -> list[Row]:
    return [_row(lab, "h2-h2", h2load, ProxyMode.TO_HTTP2, at_most=1)]


def _row(lab: Lab, name: str, load: Load, mode: ProxyMode, at_most: float) -> Row:
    with start_origin(lab) as origin:

        def measure(proxy: Proxy) -> float:
            return measure_steady_state(lab, origin, load, proxy).microseconds_each

        samples = compare_proxies(lab, name, origin.upstream(mode), measure, http2_clients=load is h2load)
    return Row(name, "us/request", samples, against=lab.options.peers, at_most=at_most)
