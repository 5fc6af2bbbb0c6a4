"""What it costs to write the transaction log to a file.

The load is that of h1-h1, with the log in a file and with `none`. The CPU time is that of all threads, so the log's
writer counts; it shares the worker's core. Lost lines are the larger of `sallyport_log_lines_dropped_total` and the
transactions that `/metrics` counted but the file lacks after the gateway has stopped, summed over all rounds.
"""

from clients.generators import wrk
from results import GATEWAY, Row
from rig.gateway import start_gateway
from rig.lab import Lab
from rig.origin import start_origin
from rig.proxy import ProxyMode
from rig.steady_state import measure_steady_state
from rounds import interleave


def run(lab: Lab) -> list[Row]:
    path = lab.folder / "transactions.log"
    lost: list[float] = []
    written: list[int] = []
    with start_origin(lab) as origin:
        upstream = origin.upstream(ProxyMode.TO_HTTP1)

        def without_log() -> float:
            with start_gateway(lab, upstream) as gateway:
                return measure_steady_state(lab, origin, wrk, gateway).microseconds_each

        def with_log() -> float:
            with start_gateway(lab, upstream, log=str(path)) as gateway:
                cost = measure_steady_state(lab, origin, wrk, gateway).microseconds_each
                transactions = gateway.metric("sallyport_transactions_total")
                dropped = gateway.metric("sallyport_log_lines_dropped_total")
            with path.open("rb") as lines:
                written.append(sum(line.endswith(b"}\n") for line in lines))
            path.unlink()
            lost.append(max(dropped, transactions - written[-1]))
            return cost

        samples = interleave("log", lab.options.rounds, {"to a file": with_log, "no log": without_log})
    return [
        Row("log", "us/request", samples, subject="to a file", against=["no log"], at_most=1.15),
        Row("log-lost", "lines", {GATEWAY: [sum(lost)]}, at_most=0, absolute=True, note=f"{sum(written):,} written"),
    ]
