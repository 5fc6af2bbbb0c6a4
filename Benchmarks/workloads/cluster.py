"""Nodes on PostgreSQL, with 100,000 devices in the registry. The nodes share one core, and the database the other.

- cluster-load: from starting a node to a device's first correct response.
- cluster-memory: a node's resident memory for each device, over that of a node without a registry.
- cluster-block: from asking one node to block a device until its tunnel on another has closed.
- cluster-notify: elapsed time for each durable message with 64 senders on one node, as in `notify`.
"""

import time
from contextlib import suppress
from functools import partial

from clients.admin import apply_device_action
from clients.http1 import warm_clients
from clients.traffic import open_traffic
from results import GATEWAY, BenchmarkError, Row
from rig.gateway import start_gateway
from rig.lab import Lab
from rig.origin import start_origin
from rig.postgres import start_postgres
from rig.proxy import ProxyMode, Upstream
from rig.registry import CLIENT_DEVICE_ID, new_registry
from rounds import interleave
from workloads.channels import SENDERS

DEVICES = 100_000


def run(lab: Lab) -> list[Row]:
    with start_origin(lab) as origin:
        upstream = origin.upstream(ProxyMode.TUNNEL)
        with start_postgres(lab, new_registry(lab, upstream, "cluster", DEVICES)) as url:
            loading, memory, blocking, notifying = (
                interleave(f"cluster-{name}", lab.options.rounds, {GATEWAY: partial(sample, lab, upstream, url)})
                for name, sample in {"load": _load, "memory": _memory, "block": _block, "notify": _notify}.items()
            )
    return [
        Row("cluster-load", "s", loading),
        Row("cluster-memory", "KiB/device", memory),
        Row("cluster-block", "ms", blocking, at_most=1000, absolute=True),
        Row("cluster-notify", "us/message", notifying),
    ]


def _load(lab: Lab, upstream: Upstream, url: str) -> float:
    with start_gateway(lab, upstream, registry=url) as node, warm_clients(node, lab.tls(certificate=True), 1):
        return time.monotonic() - node.launched_at


def _memory(lab: Lab, upstream: Upstream, url: str) -> float:
    def resident_kib(registry: str | None) -> int:
        with start_gateway(lab, upstream, registry=registry) as node, warm_clients(node, lab.tls(certificate=True), 1):
            return node.process.resident_kib()

    return (resident_kib(url) - resident_kib(None)) / DEVICES


def _block(lab: Lab, upstream: Upstream, url: str) -> float:
    context = lab.tls(certificate=True)
    with (
        start_gateway(lab, upstream, registry=url) as near,
        warm_clients(near, context, 1),
        start_gateway(lab, upstream, registry=url) as far,
        warm_clients(far, context, 1) as (tunnel,),
    ):
        start = time.monotonic()
        apply_device_action(near.admin_port, lab.token, CLIENT_DEVICE_ID, "block")
        with suppress(ConnectionError):
            if tunnel.socket.recv(1):
                raise BenchmarkError("wrong response: bytes came through a blocked device's tunnel")
        elapsed = time.monotonic() - start
        apply_device_action(near.admin_port, lab.token, CLIENT_DEVICE_ID, "unblock")
    return elapsed * 1000


def _notify(lab: Lab, upstream: Upstream, url: str) -> float:
    with start_gateway(lab, upstream, registry=url) as node, open_traffic(lab, node, SENDERS) as traffic:
        traffic.flood(lab.options.seconds / 5)
        start = time.monotonic()
        messages = traffic.flood(lab.options.seconds)
        elapsed = time.monotonic() - start
        traffic.check_queues()
    return elapsed / messages * 1e6
