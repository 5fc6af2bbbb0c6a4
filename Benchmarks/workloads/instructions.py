"""Instructions for a warm request on each pair of protocols. A count is steady on a machine whose timings are not.

The gateway runs under callgrind, which counts the user-space instructions of all its threads. One client with a
certificate fetches 1 KiB, one request at a time. The figure is the difference between a long run and a short one, so
that the start, the handshakes and the exit cancel out. To compare two builds, run this with `--gateway` for each.

instructions-tunnel is a sealed tunnel: the CONNECT, 1 KiB fetched and the close. It is a stream of an HTTP/2 connection
that is already there, since a handshake would drown the rest.
"""

from functools import partial

from clients.fetches import Fetcher, over_http1, over_http2, through_new_tunnels
from results import GATEWAY, Row
from rig.callgrind import count_by_difference
from rig.gateway import start_gateway
from rig.lab import Lab
from rig.origin import start_origin
from rig.proxy import ProxyMode


def run(lab: Lab) -> list[Row]:
    clients = {"h1": over_http1, "h2": over_http2}
    servers = {"h1": ProxyMode.TO_HTTP1, "h2": ProxyMode.TO_HTTP2}
    with start_origin(lab) as origin:

        def row(name: str, unit: str, mode: ProxyMode, fetcher: Fetcher) -> Row:
            each = count_by_difference(lab, partial(start_gateway, lab, origin.upstream(mode)), fetcher)
            return Row(f"instructions-{name}", unit, {GATEWAY: [each]})

        rows = [
            row(f"{client}-{server}", "1/request", mode, fetcher)
            for client, fetcher in clients.items()
            for server, mode in servers.items()
        ]
        return [*rows, row("tunnel", "1/tunnel", ProxyMode.TUNNEL, through_new_tunnels)]
