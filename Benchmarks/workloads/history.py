"""What the history costs a request, and how long its reports take.

history-count is `instructions-h1-h1` for a device, with the history and with `history: off`. All threads count, so the
saving does too. history-users is the CPU time for a request when 1,000 users send in turn, each with a token and a
connection of their own. All their sums are then saved every few seconds.

The reports run on a history of 400 days, with 2,000 users of two devices each. A device uses 25 of 200 servers, each on
one day in four, and changes its version ten times. A figure is the time of the whole command.
"""

import time
from contextlib import ExitStack, closing
from functools import partial

from clients.fetches import over_http1
from clients.http1 import Http1Client, round_robin
from results import BenchmarkError, Row, Samples
from rig.callgrind import count_by_difference
from rig.gateway import run_command, start_gateway, token_entry
from rig.history import DAYS, SERVERS, SERVERS_PER_DEVICE, USERS, add_history, server_name, user_name
from rig.lab import Lab
from rig.origin import start_origin
from rig.postgres import start_postgres
from rig.proxy import ProxyMode, Upstream
from rig.registry import new_registry
from rounds import interleave

SETTINGS = {"history": True, "no history": False}
ACTIVE_USERS = 1_000
# Three rounds of saving.
SECONDS = 12
# Each report's options, and the lines that it must print at least.
REPORTS = {
    "all": ([], USERS * SERVERS_PER_DEVICE),
    "csv": (["--csv"], USERS * SERVERS_PER_DEVICE),
    "json": (["--json"], 1),
    "server": (["--server", server_name(0)], USERS),
    "user": (["--user", user_name(7)], SERVERS_PER_DEVICE),
    "by-server": (["--by", "server"], SERVERS),
    "by-day": (["--by", "day"], DAYS),
    "by-version": (["--by", "version"], 20),
}


def cost(lab: Lab) -> list[Row]:
    with start_origin(lab) as origin:
        upstream = origin.upstream(ProxyMode.TO_HTTP1)
        registry = new_registry(lab, upstream, "history")
        counts: Samples = {
            name: [
                count_by_difference(
                    lab, partial(start_gateway, lab, upstream, registry=registry, history=is_on), over_http1
                )
            ]
            for name, is_on in SETTINGS.items()
        }
        tokens = [token_entry(user_name(number), f"token{number}") for number in range(ACTIVE_USERS)]

        def sample(is_on: bool) -> float:
            context = lab.tls(certificate=False)
            with (
                start_gateway(lab, upstream, registry=registry, history=is_on, other_tokens=tokens) as gateway,
                ExitStack() as stack,
            ):
                clients = [
                    stack.enter_context(closing(Http1Client(gateway, context, token=f"token{number}")))
                    for number in range(ACTIVE_USERS)
                ]
                return gateway.process.microseconds_each(partial(round_robin, clients, SECONDS))

        contenders = {name: partial(sample, is_on) for name, is_on in SETTINGS.items()}
        times = interleave("history-users", lab.options.rounds, contenders)
    return [
        Row(name, unit, samples, subject="history", against=["no history"], at_most=1.03)
        for name, unit, samples in [("history-count", "1/request", counts), ("history-users", "us/request", times)]
    ]


def reports(lab: Lab) -> list[Row]:
    with start_origin(lab) as origin:
        upstream = origin.upstream(ProxyMode.TO_HTTP1)
        registry = new_registry(lab, upstream, "report")
        note = f"{add_history(registry):,} daily rows, {registry.stat().st_size >> 20} MiB"
        rows = _time_reports(lab, upstream, str(registry), "report", note)
        with start_postgres(lab, registry) as url:
            return rows + _time_reports(lab, upstream, url, "report-postgres", "")


def _time_reports(lab: Lab, upstream: Upstream, registry: str, prefix: str, note: str) -> list[Row]:
    def sample(name: str) -> float:
        options, least = REPORTS[name]
        start = time.monotonic()
        lines = run_command(lab, "report", "--since", f"{DAYS}d", *options).count("\n")
        elapsed = time.monotonic() - start
        if lines < least:
            raise BenchmarkError(f"wrong response: the report {name} has {lines} lines")
        return elapsed

    with start_gateway(lab, upstream, registry=registry):
        samples = interleave(prefix, lab.options.rounds, {name: partial(sample, name) for name in REPORTS})
    return [
        Row(f"{prefix}-{name}", "s", {name: each}, subject=name, at_most=2, absolute=True, note=note * (name == "all"))
        for name, each in samples.items()
    ]
