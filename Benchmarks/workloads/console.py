"""Each page of the console, with 100,000 users who each have a device, a key, five audit entries and a refusal.

A page's figure is the time from sending all its API calls at once, as a browser does, to the last answer. The browser's
own work is left out. The whole gateway has one core. The person who is looked for sorts last, and one search finds
nothing, so that no scan ends early. The target holds for the slower of SQLite and PostgreSQL.

A search of the audit log reads 100,000 entries with each call, and its figure is that of one call.
"""

import json
import statistics
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from clients.admin import call_api
from clients.tls import dial
from results import BenchmarkError, Row, Samples
from rig.company import DAYS, SERVERS, new_company, server_name
from rig.gateway import rule, start_gateway
from rig.lab import Lab
from rig.origin import start_origin
from rig.postgres import start_postgres
from rig.proxy import ProxyMode, Upstream

TARGET_MS = 300

# For each call of a page, the member of its answer that may not be empty, if there is one.
Page = Mapping[str, str | None]


def run(lab: Lab) -> list[Row]:
    with start_origin(lab) as origin:
        upstream = origin.upstream(ProxyMode.TO_HTTP1)
        database, person = new_company(lab, upstream)
        pages = _pages(person)
        times = {"sqlite": _time_pages(lab, upstream, database, pages)}
        with start_postgres(lab, database) as url:
            times["postgres"] = _time_pages(lab, upstream, url, pages)
    rows: list[Row] = []
    for page in pages:
        samples = {kind: each[page] for kind, each in times.items()}
        _, slower = max((statistics.median(each), kind) for kind, each in samples.items())
        note = "" if rows else f"this and the other pages with {lab.options.users:,} users"
        rows.append(Row(f"console-{page}", "ms", samples, slower, at_most=TARGET_MS, absolute=True, note=note))
    return rows


def _pages(device: str) -> dict[str, Page]:
    """Returns the calls that the console's pages make."""
    user = f"{device}@corp.example"
    server = server_name(1)
    reached: Page = {"report?by=server&since=7d": "servers"}
    expiring: Page = {"devices?expiring=true&limit=50": None}

    def incidents(of: str) -> Page:
        kinds = {"refused": "incidents", "failed": None, "slow": None}
        return {f"incidents?{of}&kind={kind}&limit=8": member for kind, member in kinds.items()}

    return {
        "overview": {"overview": "version", "servers": None},
        "month": {
            "overview": "version",
            "servers": None,
            f"report?by=day&since={DAYS}d": "days",
            f"report?by=server&since={DAYS}d": "servers",
        },
        "search": {f"search?text={user[4:20]}": "users", **reached},
        "search-device": {f"search?text=laptop+{device[:8]}": "devices", **reached},
        "search-all": {"search?text=corp": "users", **reached},
        "search-none": {"search?text=%D0%B6%D0%B0%D0%BD%D0%BD%D0%B0": None, **reached},
        "reference": {
            f"search?text={device[:8]}": None,
            f"incidents?reference={device[:8]}&limit=20": "incidents",
            f"transactions?reference={device[:8]}&limit=20": None,
            **reached,
        },
        "person": {
            f"person?user={user}": "account",
            f"access-keys?user={user}&state=unused": "accessKeys",
            f"transactions?user={user}&limit=1": None,
            **incidents(f"user={user}"),
        },
        "why": {
            f"devices/{device}": "id",
            f"explain?target={server}&user={user}&device={device}": "reason",
            f"rules?target={server}": "rules",
        },
        "server": {
            "servers": None,
            f"rules?target={server}": "rules",
            f"report?by=day&since={DAYS}d&server={server}": "days",
            **incidents(f"server={server}"),
        },
        "users": {"users?limit=50": "users"},
        "users-filter": {f"users?search={device}&limit=50": "users"},
        "devices": {"devices?limit=50": "devices", **expiring},
        "devices-filter": {f"devices?user={user}&limit=50": "devices", f"person?user={user}": "account", **expiring},
        "devices-blocked": {"devices?state=blocked&limit=50": None, **expiring},
        "keys": {"access-keys?state=unused&limit=50": "accessKeys"},
        "rules": {"rules?search=staff&limit=50": "rules"},
        "audit": {"audit?limit=50": "entries"},
        "audit-search": {f"audit?search={user}&limit=50": "entries"},
        "others": {"transactions?limit=200": None, "tunnels?limit=200": None, "channels?limit=50": None, "nodes": None},
    }


def _time_pages(lab: Lab, upstream: Upstream, registry: Path | str, pages: Mapping[str, Page]) -> Samples:
    rules = [rule(server_name(number), 443) for number in range(SERVERS)]
    samples: Samples = {name: [] for name in pages}
    with start_gateway(lab, upstream, registry=registry, other_rules=rules) as gateway, ThreadPoolExecutor(6) as pool:
        # The port takes connections before the registry is read, and answers only after.
        dial(gateway.port, lab.tls(certificate=False)).close()
        for _ in range(lab.options.rounds):
            for name, calls in pages.items():
                start = time.perf_counter()
                answers = list(pool.map(partial(call_api, gateway.admin_port, lab.token, "GET"), calls))
                samples[name].append(1000 * (time.perf_counter() - start))
                for (call, member), answer in zip(calls.items(), answers, strict=True):
                    if member and not json.loads(answer).get(member):
                        raise BenchmarkError(f"wrong response: {call} gave {answer[:300]}")
    return samples
