"""100,000 rules and 100,000 tokens, against ten of each.

The rules are exact names, suffixes and address ranges in equal parts. The load is that of h1-h1, by name, for the last
rule with the last token, so the row shows whether a lookup grows with the tables and not what cold memory costs.
rules-load is the time from starting the process with the large configuration to its first correct response.
"""

import time
from functools import partial
from ipaddress import IPv4Address

from clients.generators import wrk
from clients.http1 import warm_clients
from results import Row, Samples
from rig.gateway import ORIGIN_NAME, rule, start_gateway, token_entry
from rig.lab import Lab
from rig.origin import start_origin
from rig.proxy import ProxyMode
from rig.steady_state import measure_steady_state
from rounds import interleave

MANY = "100,000 each"
FEW = "10 each"
SIZES = {MANY: 100_000, FEW: 10}


def run(lab: Lab) -> list[Row]:
    loading: Samples = {size: [] for size in SIZES}
    with start_origin(lab) as origin:
        upstream = origin.upstream(ProxyMode.TO_HTTP1, ORIGIN_NAME)

        def sample(size: str) -> float:
            others = range(SIZES[size] - 1)
            rules = [rule(_host(number), 443) for number in others]
            tokens = [token_entry(f"user{number}", f"{lab.token}{number}") for number in others]
            with start_gateway(lab, upstream, other_rules=rules, other_tokens=tokens) as gateway:
                with warm_clients(gateway, lab.tls(certificate=True), 1):
                    loading[size].append(time.monotonic() - gateway.launched_at)
                return measure_steady_state(lab, origin, wrk, gateway).microseconds_each

        samples = interleave("rules", lab.options.rounds, {size: partial(sample, size) for size in SIZES})
    return [
        Row("rules", "us/request", samples, subject=MANY, against=[FEW], at_most=1.05),
        Row("rules-load", "s", loading, subject=MANY, at_most=2, absolute=True),
    ]


def _host(number: int) -> str:
    forms = f"host{number}.bench.test", f"*.zone{number}.bench.test", f"{IPv4Address('127.64.0.0') + 4 * number}/30"
    return forms[number % len(forms)]
