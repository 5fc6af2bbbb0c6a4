"""Push channels. A payload has 256 bytes, and every message that counts has been read back, in order and whole.

- channel-idle: growth of resident memory over 10,000 channels with open event streams, each of which has delivered a
  message. They are spread over 20 HTTP/2 connections, each of which holds 25 such streams beforehand.
- notify: elapsed time for each durable message with 64 senders, each on a channel of its own whose device is offline.
  The target is the easier of 20,000 a second and a tenth of the time with one sender, whose every message is a commit.
- notify-p99: from when a message is due to be posted until its device has it, at half of that rate. Each of the 64
  devices has a connection of its own. They don't acknowledge.
- notify-proxy: the 99th percentile of h2-h1 requests at half their capacity, offered as in `latency`, while 16 senders
  together post 1,000 messages a second to connected devices, against the same without those messages.
- notify-pinned: the same with only the worker's thread pinned, which is the one that is busiest in a warm-up. The
  other threads may run on any core, as they do in production.

Elsewhere all of the gateway's threads share one core. The registry is in the temporary folder, so TMPDIR chooses the
disk.
"""

import statistics
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial

from clients.channels import CHANNELS, Sender, device, event, open_channels
from clients.generators import proxy_arguments, run_h2load
from clients.http2 import Http2Client
from clients.traffic import open_traffic
from results import GATEWAY, BenchmarkError, Row
from rig.gateway import Gateway, start_gateway
from rig.lab import Lab
from rig.origin import start_origin
from rig.proxy import ProxyMode, Upstream
from rig.registry import new_registry
from rounds import interleave
from workloads import latency
from workloads.tunnels import SETTLE_SECONDS

CONNECTIONS = 20
WARM_STREAMS = 25
IDLE_STREAMS = 500
SENDERS = 64
MANY = f"{SENDERS} senders"
ONE = "1 sender"
TARGET_RATE = 20_000
NOTIFY_RATE_DURING_REQUESTS = 1000
# A sender waits for each answer, so one alone would fall behind that rate on a busy machine.
SENDERS_DURING_REQUESTS = 16
WARM_UP_REQUESTS = 2000


@dataclass(frozen=True)
class FloodResult:
    """The result of one flood. `elapsed` and `cpu` are in microseconds for each message."""

    elapsed: float
    cpu: float
    messages_in_a_commit: float
    load_on_own_core: float


def idle(lab: Lab) -> list[Row]:
    upstream = _no_origin(lab)
    registry = new_registry(lab, upstream, "idle-channels")
    with start_gateway(lab, upstream, registry=registry) as gateway, ExitStack() as stack:
        tokens = open_channels(lab, gateway, CONNECTIONS * (WARM_STREAMS + IDLE_STREAMS))
        senders = [stack.enter_context(closing(Sender(gateway))) for _ in range(SENDERS)]
        for start in range(0, len(tokens), SENDERS):
            batch = list(zip(senders, tokens[start : start + SENDERS], strict=False))
            for sender, token in batch:
                sender.post(token, 1)
            for sender, _ in batch:
                while not sender.read():
                    pass

    def sample() -> float:
        with start_gateway(lab, upstream, registry=registry) as gateway:
            return _kibibytes_while_idle(lab, gateway, tokens)

    samples = interleave("channel-idle", lab.options.rounds, {GATEWAY: sample})
    return [Row("channel-idle", "KiB/channel", samples, at_most=4, absolute=True)]


def notify(lab: Lab) -> list[Row]:
    contenders = {MANY: partial(_flood, lab, SENDERS), ONE: partial(_flood, lab, 1)}
    floods = interleave("notify", lab.options.rounds, contenders)
    elapsed = {name: [flood.elapsed for flood in found] for name, found in floods.items()}
    target = int(max(1e6 / TARGET_RATE, statistics.median(elapsed[ONE]) / 10))
    rate = 1e6 / statistics.median(elapsed[MANY])
    note = (
        f"{rate:,.0f}/s, with {statistics.median(flood.messages_in_a_commit for flood in floods[MANY]):.1f} in a commit"
        f" and {statistics.median(flood.cpu for flood in floods[MANY]):.1f} us of CPU each;"
        f" the senders used {statistics.median(flood.load_on_own_core for flood in floods[MANY]):.0%} of their core"
    )
    delays = interleave("notify-p99", lab.options.rounds, {GATEWAY: partial(_delay, lab, rate / 2)})
    return [
        Row("notify", "us/message", elapsed, MANY, against=[ONE], at_most=target, absolute=True, note=note),
        Row("notify-p99", "ms", delays, at_most=20, absolute=True, note=f"at {rate / 2:,.0f} messages/s"),
    ]


def notify_during_requests(lab: Lab) -> list[Row]:
    return _requests_beside_pushes(lab, "notify-proxy", pins_only_worker=False, at_most=1.2)


def notify_beside_pinned_worker(lab: Lab) -> list[Row]:
    return _requests_beside_pushes(lab, "notify-pinned", pins_only_worker=True, at_most=1.5)


def _requests_beside_pushes(lab: Lab, name: str, *, pins_only_worker: bool, at_most: float) -> list[Row]:
    with start_origin(lab) as origin:
        upstream = origin.upstream(ProxyMode.TO_HTTP1)
        clients = latency.clients_for_half_of(latency.capacity(lab, origin, GATEWAY))

        def sample(has_pushes: bool) -> float:
            with (
                _fresh_gateway(lab, upstream) as gateway,
                open_traffic(lab, gateway, SENDERS_DURING_REQUESTS) as traffic,
            ):
                traffic.connect_devices()
                route = proxy_arguments(lab, gateway)
                if pins_only_worker:
                    warm_up = partial(run_h2load, [f"--requests={WARM_UP_REQUESTS}", *route], 0)
                    gateway.process.pin_only_busiest_thread(warm_up, lab.cores)
                with ThreadPoolExecutor(1) as pool:
                    load = pool.submit(latency.percentiles, lab, route, clients)
                    if has_pushes:
                        traffic.pace(NOTIFY_RATE_DURING_REQUESTS, load.done)
                return load.result()[98]

        contenders = {"with pushes": partial(sample, True), "without": partial(sample, False)}
        samples = interleave(name, lab.options.rounds, contenders)
    note = f"at {clients * latency.RATE_PER_CLIENT:,} requests/s"
    return [Row(name, "us", samples, "with pushes", against=["without"], at_most=at_most, note=note)]


def _no_origin(lab: Lab) -> Upstream:
    return Upstream(ProxyMode.TO_HTTP1, lab.unused_port)


@contextmanager
def _fresh_gateway(lab: Lab, upstream: Upstream) -> Iterator[Gateway]:
    with start_gateway(lab, upstream, registry=new_registry(lab, upstream, "channels")) as gateway:
        yield gateway


def _kibibytes_while_idle(lab: Lab, gateway: Gateway, tokens: list[str]) -> float:
    with ExitStack() as stack:
        shares = {stack.enter_context(device(lab, gateway)): tokens[n::CONNECTIONS] for n in range(CONNECTIONS)}
        for client, share in shares.items():
            _listen(client, share[:WARM_STREAMS])
        before = gateway.process.resident_kib()
        for client, share in shares.items():
            _listen(client, share[WARM_STREAMS:])
        time.sleep(SETTLE_SECONDS)
        return (gateway.process.resident_kib() - before) / (CONNECTIONS * IDLE_STREAMS)


def _listen(client: Http2Client, tokens: list[str]) -> None:
    streams = [client.get(f"{CHANNELS}/{token}/events") for token in tokens]
    client.wait_for_all(streams, lambda stream: stream.ended or stream.body.endswith(b"\n\n"))
    if any(stream.ended or stream.body != event(token, 1) for stream, token in zip(streams, tokens, strict=True)):
        raise BenchmarkError("wrong response: a channel did not deliver its message")


def _flood(lab: Lab, senders: int) -> FloodResult:
    with _fresh_gateway(lab, _no_origin(lab)) as gateway, open_traffic(lab, gateway, senders) as traffic:

        def read() -> tuple[float, ...]:
            commits = gateway.metric("sallyport_channel_commits_total")
            return time.monotonic(), gateway.process.cpu_seconds(), commits, time.process_time()

        traffic.flood(lab.options.seconds / 5)
        first = read()
        messages = traffic.flood(lab.options.seconds)
        elapsed, cpu, commits, own_cpu = (after - before for before, after in zip(first, read(), strict=True))
        traffic.check_queues()
    return FloodResult(elapsed / messages * 1e6, cpu / messages * 1e6, messages / commits, own_cpu / elapsed)


def _delay(lab: Lab, rate: float) -> float:
    with _fresh_gateway(lab, _no_origin(lab)) as gateway, open_traffic(lab, gateway, SENDERS) as traffic:

        def pace(seconds: float) -> list[float]:
            deadline = time.monotonic() + seconds
            return traffic.pace(rate, lambda: time.monotonic() > deadline)

        traffic.connect_devices()
        pace(lab.options.seconds / 5)
        return statistics.quantiles(pace(lab.options.seconds), n=100, method="inclusive")[98] * 1000
