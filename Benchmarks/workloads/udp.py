"""CPU time for a datagram of a UDP flow, against Envoy.

One HTTP/2 connection with a client certificate carries one flow to an echo server. The client sends one datagram of 160
bytes at a time, as a call does, or 16 of 1,200 bytes, as a transfer does, and checks every echo. Each direction counts
as a datagram. Envoy has one worker and no log, and its target is built in.
"""

import json
import os
import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from clients.http2 import Http2Client
from results import GATEWAY, BenchmarkError, Row
from rig.gateway import start_gateway
from rig.lab import Lab
from rig.process import LOOPBACK, WAIT_TIMEOUT, reserved_port, serve
from rig.proxy import Proxy, ProxyMode, Upstream
from rounds import for_seconds, interleave

ENVOY = Path(__file__).parents[2] / ".build/envoy/bin/envoy"
WARM_UP_SECONDS = 0.3
# The size of a datagram, and how many are sent at once.
LOADS = {"udp-single": (160, 1), "udp-burst": (1200, 16)}

Settings = dict[str, object]


def run(lab: Lab) -> list[Row]:
    def row(name: str, size: int, count: int) -> Row:
        contenders = {each: partial(_sample, lab, each, size, count) for each in (GATEWAY, "envoy")}
        return Row(name, "us/datagram", interleave(name, lab.options.rounds, contenders), against=["envoy"], at_most=1)

    return [row(name, *load) for name, load in LOADS.items()]


def _sample(lab: Lab, contender: str, size: int, count: int) -> float:
    payload = os.urandom(size)
    capsules = (b"\0" + (size + 1 | 1 << 14).to_bytes(2, "big") + b"\0" + payload,) * count
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind((LOOPBACK, 0))
        server.settimeout(WAIT_TIMEOUT)
        upstream = Upstream(ProxyMode.TUNNEL, server.getsockname()[1])
        with (
            _start(lab, contender, upstream) as proxy,
            closing(Http2Client(proxy.port, lab.tls(certificate=True), upstream)) as client,
        ):
            flow = client.connect_udp()
            client.wait_for_all([flow], lambda stream: stream.status)

            def echo_for(seconds: float) -> int:
                datagrams = 0
                for _ in for_seconds(seconds):
                    for capsule in capsules:
                        client.send(flow, capsule)
                    client.flush()
                    for _ in capsules:
                        server.sendto(*server.recvfrom(size))
                    client.wait_for_all([flow], lambda stream: len(stream.body) >= len(capsules[0]) * count)
                    if flow.body != b"".join(capsules):
                        raise BenchmarkError(f"{contender}: an echo is wrong")
                    flow.body = b""
                    datagrams += 2 * count
                return datagrams

            echo_for(WARM_UP_SECONDS)
            return proxy.process.microseconds_each(partial(echo_for, lab.options.seconds))


@contextmanager
def _start(lab: Lab, contender: str, upstream: Upstream) -> Iterator[Proxy]:
    if contender == GATEWAY:
        with start_gateway(lab, upstream, rule_keys={"udp_ports": [upstream.port]}) as gateway:
            yield gateway
        return
    with reserved_port() as port:
        settings = lab.write("envoy.json", json.dumps(_envoy_settings(port, upstream)))
        command = [str(ENVOY), "--config-path", settings, "--concurrency", "1", "--disable-hot-restart", "-l", "error"]
        with serve(command, [port], lab.folder, lab.proxy_cores()) as process:
            yield Proxy(process, port, upstream, forward=True)


def _envoy_settings(port: int, upstream: Upstream) -> Settings:
    upgrade = {"upgrade_type": "CONNECT-UDP", "connect_config": {}}
    route = {"match": {"connect_matcher": {}}, "route": {"cluster": "echo", "upgrade_configs": [upgrade]}}
    http = _extension(
        "filters.network.http_connection_manager.v3.HttpConnectionManager",
        stat_prefix="http",
        http2_protocol_options={"allow_connect": True},
        route_config={"virtual_hosts": [{"name": "all", "domains": ["*"], "routes": [route]}]},
        http_filters=[_extension("filters.http.router.v3.Router")],
    )
    identity = {"certificate_chain": {"filename": "server.pem"}, "private_key": {"filename": "server.key"}}
    trust = {"trusted_ca": {"filename": "ca.pem"}}
    tls = _extension(
        "transport_sockets.tls.v3.DownstreamTlsContext",
        require_client_certificate=True,
        common_tls_context={"alpn_protocols": ["h2"], "tls_certificates": [identity], "validation_context": trust},
    )
    listener = {"address": _address(port), "filter_chains": [{"filters": [http], "transport_socket": tls}]}
    endpoints = [{"lb_endpoints": [{"endpoint": {"address": _address(upstream.port)}}]}]
    cluster = {"name": "echo", "load_assignment": {"cluster_name": "echo", "endpoints": endpoints}}
    return {"static_resources": {"listeners": [listener], "clusters": [cluster]}}


def _extension(kind: str, **settings: object) -> Settings:
    return {"name": kind, "typed_config": {"@type": f"type.googleapis.com/envoy.extensions.{kind}", **settings}}


def _address(port: int) -> Settings:
    return {"socket_address": {"address": LOOPBACK, "port_value": port}}
