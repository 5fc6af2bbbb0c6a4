"""100,000 users in 5,000 nested groups, synced from OpenLDAP. Each user ends up in about five groups.

- directory-sqlite, directory-postgres: from starting a gateway on an empty registry to the end of its first sync.
- directory-p99: the latency of requests during that sync on SQLite, against that of a gateway without a directory. The
  load is made as in `latency`, and the whole gateway has one core.
- directory-again: the time of a sync that finds nothing changed, and directory-writes: its write transactions.
- directory-request: the instructions for a warm request by one of those users, whose group comes from the directory,
  against those of a device with a group of its own in an otherwise empty registry. Callgrind counts them as in
  `instructions`, but only while the requests run, since loading the users would drown the difference.
"""

import json
import sqlite3
import statistics
import time
from collections.abc import Mapping
from contextlib import closing
from functools import partial
from pathlib import Path

from clients.admin import call_api
from clients.fetches import over_http1
from clients.generators import proxy_arguments
from clients.http1 import warm_clients
from results import GATEWAY, BenchmarkError, Row, Samples
from rig.callgrind import LONG_RUN, count_in_window
from rig.gateway import Gateway, start_gateway
from rig.lab import Lab
from rig.origin import start_origin
from rig.postgres import start_postgres
from rig.proxy import ProxyMode, Upstream
from rig.registry import new_registry
from rig.slapd import start_slapd
from rounds import interleave
from workloads import latency

# A first sync takes long, and varies little.
MOST_ROUNDS = 3
SYNC_TIMEOUT = 900
# It takes about a third of the gateway's core. At half its capacity, the load's own core would decide the latency.
REQUEST_RATE = 5000
DURING = "during a sync"
WITHOUT = "without"
DIRECTORY_USER = "directory user"
PLAIN_DEVICE = "plain device"

Settings = Mapping[str, str]


def run(lab: Lab) -> list[Row]:
    rounds = min(lab.options.rounds, MOST_ROUNDS)
    again: Samples = {GATEWAY: []}
    writes: Samples = {GATEWAY: []}
    synced = lab.folder / "directory.db"
    with start_origin(lab) as origin, start_slapd(lab, lab.options.users) as ldap:
        upstream = origin.upstream(ProxyMode.TO_HTTP1)

        def on_sqlite() -> float:
            with start_gateway(lab, upstream, registry=_empty_registry(lab, upstream), ldap=ldap) as gateway:
                seconds = _wait_for_first_sync(lab, gateway)
                revision = _revision(synced)
                again[GATEWAY].append(_time_unchanged_sync(lab, gateway))
                writes[GATEWAY].append(_revision(synced) - revision)
                return seconds

        postgres = interleave("directory-postgres", rounds, {GATEWAY: partial(_on_postgres, lab, upstream, ldap)})
        clients = REQUEST_RATE // latency.RATE_PER_CLIENT
        loads = {DURING: ldap, WITHOUT: None}
        p99 = interleave(
            "directory-p99", rounds, {n: partial(_p99, lab, upstream, s, clients) for n, s in loads.items()}
        )
        sqlite = interleave("directory-sqlite", rounds, {GATEWAY: on_sqlite})
        registries = {DIRECTORY_USER: synced, PLAIN_DEVICE: new_registry(lab, upstream, "plain")}
        costs = {name: [_instructions_each(lab, upstream, registry)] for name, registry in registries.items()}
    rate = f"at {REQUEST_RATE:,} requests/s"
    size = f"{lab.options.users:,} users"
    return [
        Row("directory-sqlite", "s", sqlite, at_most=60, absolute=True, note=size),
        Row("directory-postgres", "s", postgres, at_most=60, absolute=True, note=size),
        Row("directory-p99", "us", p99, DURING, against=[WITHOUT], at_most=2, note=rate),
        Row("directory-again", "s", again),
        Row("directory-writes", "transactions", writes, at_most=0, absolute=True),
        Row("directory-request", "1/request", costs, DIRECTORY_USER, against=[PLAIN_DEVICE], at_most=1.05),
    ]


def _empty_registry(lab: Lab, upstream: Upstream) -> Path:
    """Returns a registry whose one device gets in only through a group of the directory."""
    return new_registry(lab, upstream, "directory", group="")


def _on_postgres(lab: Lab, upstream: Upstream, ldap: Settings) -> float:
    with (
        start_postgres(lab, _empty_registry(lab, upstream)) as url,
        start_gateway(lab, upstream, registry=url, ldap=ldap) as gateway,
    ):
        return _wait_for_first_sync(lab, gateway)


def _p99(lab: Lab, upstream: Upstream, ldap: Settings | None, clients: int) -> float:
    with start_gateway(lab, upstream, registry=_empty_registry(lab, upstream), ldap=ldap) as gateway:
        sample = partial(latency.latencies, lab, proxy_arguments(lab, gateway), clients)
        samples = [sample()]
        while ldap and not _has_synced(lab, gateway):
            samples.append(sample())
    # The sync ended during the last sample.
    return statistics.quantiles((took for each in samples[:-1] or samples for took in each), n=100)[98]


def _has_synced(lab: Lab, gateway: Gateway) -> bool:
    status = json.loads(call_api(gateway.admin_port, lab.token, "GET", "directory-syncs/latest"))
    if "result" not in status:
        if time.monotonic() > gateway.launched_at + SYNC_TIMEOUT:
            raise BenchmarkError("the sync did not end")
        return False
    # The device's user was there before.
    if status.get("report", {}).get("created") != lab.options.users - 1:
        raise BenchmarkError(f"wrong response: the sync gave {str(status)[:300]}")
    return True


def _wait_for_first_sync(lab: Lab, gateway: Gateway) -> float:
    while not _has_synced(lab, gateway):
        time.sleep(0.05)
    seconds = time.monotonic() - gateway.launched_at
    with warm_clients(gateway, lab.tls(certificate=True), 1):
        return seconds


def _time_unchanged_sync(lab: Lab, gateway: Gateway) -> float:
    start = time.monotonic()
    report = json.loads(call_api(gateway.admin_port, lab.token, "POST", "directory-syncs", timeout=SYNC_TIMEOUT))
    if report["unchanged"] != lab.options.users:
        raise BenchmarkError(f"wrong response: the second sync gave {str(report)[:300]}")
    return time.monotonic() - start


def _revision(database: Path) -> int:
    """Returns the number that each write transaction raises."""
    with closing(sqlite3.connect(f"file:{database}?mode=ro", uri=True)) as connection:
        return int(connection.execute("SELECT number FROM revision").fetchone()[0])


def _instructions_each(lab: Lab, upstream: Upstream, registry: Path) -> float:
    return count_in_window(lab, partial(start_gateway, lab, upstream, registry=registry), over_http1, LONG_RUN)
