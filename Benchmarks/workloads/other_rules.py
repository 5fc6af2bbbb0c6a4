"""What `terminate`, `paths` and `publish` on other entries cost a rule that has none of them.

The rows are instructions-h1-h1 and instructions-tunnel, by name and counted in one run each. Both configurations have
a registry, sign-in and the same three other entries, and only one has the keys on those. The target is that they cost
nothing, and its 1% is for what a count varies by. `instructions` with `--gateway` compares with an earlier build.
"""

from functools import partial

from clients.fetches import Fetcher, over_http1, through_new_tunnels
from results import Row
from rig.callgrind import WINDOW, count_in_window
from rig.gateway import ORIGIN_NAME, Entry, rule, start_gateway
from rig.lab import Lab
from rig.origin import start_origin
from rig.proxy import ProxyMode
from rig.registry import new_registry
from rounds import interleave
from workloads.terminated import PATHS

# A count takes long, and varies little.
MOST_ROUNDS = 3
# A tunnel takes about three times the instructions of a request.
TUNNELS = WINDOW // 3
WITH_KEYS = "with the keys"
WITHOUT = "without"

KEYS: dict[str, Entry] = {
    "*.apps.bench.test": {"terminate": True},
    "payroll.bench.test": {"terminate": True, "paths": PATHS},
    "wiki.bench.test": {"terminate": True, "publish": True},
}
OTHER_RULES = {
    WITH_KEYS: [{**rule(host, 443), **keys} for host, keys in KEYS.items()],
    WITHOUT: [rule(host, 443) for host in KEYS],
}


def run(lab: Lab) -> list[Row]:
    with start_origin(lab) as origin:
        registry = new_registry(lab, origin.upstream(ProxyMode.TO_HTTP1), "other-rules")

        def row(kind: str, mode: ProxyMode, fetcher: Fetcher, fetches: int) -> Row:
            name = f"other-rules-{kind}"
            start = partial(start_gateway, lab, origin.upstream(mode, ORIGIN_NAME), registry=registry, sign_in=True)
            contenders = {
                contender: partial(count_in_window, lab, partial(start, other_rules=rules), fetcher, fetches)
                for contender, rules in OTHER_RULES.items()
            }
            samples = interleave(name, min(lab.options.rounds, MOST_ROUNDS), contenders)
            return Row(name, f"1/{kind}", samples, WITH_KEYS, [WITHOUT], at_most=1.01)

        return [
            row("request", ProxyMode.TO_HTTP1, over_http1, WINDOW),
            row("tunnel", ProxyMode.TUNNEL, through_new_tunnels, TUNNELS),
        ]
