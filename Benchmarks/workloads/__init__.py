"""The workloads. Each module's docstring gives its method."""

from collections.abc import Callable
from typing import NamedTuple

from results import Row
from rig.lab import Lab
from workloads import (
    channels,
    client,
    cluster,
    connections,
    console,
    devices,
    directory,
    history,
    instructions,
    latency,
    log,
    other_rules,
    overload,
    published,
    push,
    requests,
    resumption,
    rules,
    sql,
    store,
    streams,
    terminated,
    transfer,
    tunnels,
    udp,
    wave,
)


class Workload(NamedTuple):
    run: Callable[[Lab], list[Row]]
    summary: str


WORKLOADS = {
    "h1-h1": Workload(requests.h1_h1, "CPU for a request, HTTP/1.1 to HTTP/1.1, against the peers"),
    "h2-h1": Workload(requests.h2_h1, "the same, HTTP/2 to HTTP/1.1"),
    "h2-h2": Workload(requests.h2_h2, "the same, HTTP/2 to HTTP/2"),
    "bulk": Workload(tunnels.bulk, "CPU for a GiB through a tunnel, against the peers"),
    "open": Workload(tunnels.opening, "CPU for a tunnel with a full handshake, against the peers"),
    "idle": Workload(tunnels.idle, "memory for an idle tunnel, against the peers"),
    "udp": Workload(udp.run, "CPU for a datagram of a UDP flow, against Envoy"),
    "latency": Workload(latency.run, "latency added at half the capacity, against HAProxy"),
    "wave": Workload(wave.run, "6,000 devices that reconnect at once, beside HAProxy"),
    "overload": Workload(overload.twice_the_peak, "the rate at twice the load that it can carry, beside HAProxy"),
    "unread": Workload(overload.unread_downloads, "10,000 unread downloads in 512 MiB, beside HAProxy"),
    "instructions": Workload(
        instructions.run, "instructions for a warm request on each pair of protocols, and for a tunnel"
    ),
    "terminated": Workload(terminated.requests, "CPU for a request in a terminated tunnel, against a forwarded one"),
    "terminated-count": Workload(terminated.count, "the same in instructions"),
    "terminated-open": Workload(terminated.opening, "CPU for a new terminated tunnel, beside a sealed one"),
    "published": Workload(published.run, "CPU for a request to a published server, against HAProxy"),
    "other-rules": Workload(other_rules.run, "instructions under a plain rule, with and without terminated neighbours"),
    "push": Workload(push.run, "a page over 100 ms of round trip, with push and without"),
    "streams": Workload(streams.run, "CPU and memory for a tunnel on an existing HTTP/2 connection"),
    "resume": Workload(resumption.run, "a resumed handshake against a full one"),
    "log": Workload(log.run, "the transaction log in a file against none"),
    "rules": Workload(rules.run, "100,000 rules and tokens against ten"),
    "devices": Workload(devices.run, "100,000 devices in the registry against ten"),
    "directory": Workload(directory.run, "a sync of 100,000 users from LDAP, and what it costs requests"),
    "history": Workload(history.cost, "a request with the history against one without"),
    "report": Workload(history.reports, "reports over 400 days of 2,000 users, on SQLite and PostgreSQL"),
    "console": Workload(console.run, "each page of the console with 100,000 users, on SQLite and PostgreSQL"),
    "client": Workload(client.requests, "the client library's CPU for a request and a cache hit, against curl"),
    "client-download": Workload(client.downloads, "the client library's CPU for a GiB into a file, against curl"),
    "channel-idle": Workload(channels.idle, "memory for each of 10,000 open push channels"),
    "notify": Workload(channels.notify, "durable messages a second from 64 senders, and their delay at half of that"),
    "notify-proxy": Workload(
        channels.notify_during_requests, "the latency of requests beside pushes, against that without"
    ),
    "notify-pinned": Workload(channels.notify_beside_pinned_worker, "the same with only the worker's thread pinned"),
    "cluster": Workload(cluster.run, "nodes on PostgreSQL with 100,000 devices: start, memory, blocks and pushes"),
    "connections": Workload(connections.scaling, "5,000 connections against 500"),
    "balance": Workload(connections.balance, "how evenly two workers share the load"),
    "sql": Workload(sql.run, "CPU for point reads and batched inserts in the secure store, against plain SQLite"),
    "store": Workload(store.run, "CPU and memory for a GiB through the secure store, against openssl speed"),
    "transfer": Workload(transfer.run, "time and memory for a GiB from one app to another, against a copy in a store"),
}
