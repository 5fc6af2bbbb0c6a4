"""6,000 devices that reconnect at once to one worker, against HAProxy.

Each has an address of its own and a client certificate, opens a tunnel, fetches 1 KiB and stays. One that is not in
after 10 s leaves, and tries again at once. The rows marked `2s` have 2,000 devices that wait only 2 s. Those marked
`long` have 4,000 such devices, which is more than a worker can let in before they leave. The pure work is their number
times the CPU time that the same proxy takes for such a device when 500 of them come four at a time.

- wave-outside: the devices that are not in after 30 s, when a wave is stopped.
- wave: the time until all are in, over the pure work.
- wave-wasted: the part of the handshakes that the proxy answered and that led to no entry.
- wave-p99: the round trip of a request in a tunnel that was open before, in units of the CPU time for one device.

The devices run at the lowest priority, so that they do not delay that tunnel's client or the origin on their core.
"""

import os
import ssl
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial

from clients.http1 import warm_clients
from clients.wave import Wave, WaveResult
from results import BenchmarkError, Row, row_of_field
from rig.comparison import gateway_and_haproxy, start_proxy
from rig.lab import Lab
from rig.origin import start_origin
from rig.proxy import Proxy, ProxyMode, Upstream
from rounds import interleave

DEVICES = 6000
CALIBRATION_DEVICES = 500
PAUSE_BETWEEN_ROUND_TRIPS = 0.005


@dataclass(frozen=True)
class Sample:
    of_pure_work: float
    wasted_percent: float
    handshakes_waited: float
    seconds: float
    outside: int


def run(lab: Lab) -> list[Row]:
    return [
        *_rows(lab, "wave", DEVICES, patience=10),
        *_rows(lab, "wave-2s", 2000, patience=2),
        *_rows(lab, "wave-long", 4000, patience=2),
    ]


def _rows(lab: Lab, name: str, count: int, patience: float) -> list[Row]:
    with start_origin(lab) as origin:
        upstream = origin.upstream(ProxyMode.TUNNEL)
        contenders = {each: partial(_sample, lab, each, upstream, count, patience) for each in gateway_and_haproxy(lab)}
        found = interleave(name, lab.options.rounds, contenders)
    has_targets = count == DEVICES
    return [
        row_of_field(f"{name}-time", "s", found, "seconds"),
        row_of_field(f"{name}-outside", "devices", found, "outside", at_most=0),
        row_of_field(name, "x pure work", found, "of_pure_work", at_most=1.2 if has_targets else None),
        row_of_field(f"{name}-wasted", "%", found, "wasted_percent", at_most=5 if has_targets else None),
        row_of_field(f"{name}-p99", "handshakes", found, "handshakes_waited", at_most=8 if has_targets else None),
    ]


def _sample(lab: Lab, name: str, upstream: Upstream, count: int, patience: float) -> Sample:
    with (
        start_proxy(lab, name, upstream, limits={"tunnels_per_identity": 2 * DEVICES}) as proxy,
        ProcessPoolExecutor(1, initializer=os.nice, initargs=(19,)) as devices,
    ):
        cost = devices.submit(_seconds_for_each_device, lab, proxy).result()
        with warm_clients(proxy, lab.tls(certificate=True), 1) as (client,):
            wave = devices.submit(_run_wave, lab, proxy, count, patience)
            round_trips = []
            while not wave.done():
                began = time.monotonic()
                client.fetch_small()
                round_trips.append((began, time.monotonic() - began))
                time.sleep(PAUSE_BETWEEN_ROUND_TRIPS)
        result = wave.result()
    during = [took for began, took in round_trips if 0 <= began - result.began_at <= result.seconds]
    return Sample(
        of_pure_work=result.seconds / (count * cost),
        wasted_percent=100 * result.wasted_handshakes / (result.devices_in + result.wasted_handshakes),
        handshakes_waited=statistics.quantiles(during, n=100, method="inclusive")[-1] / cost,
        seconds=result.seconds,
        outside=count - result.devices_in,
    )


def _seconds_for_each_device(lab: Lab, proxy: Proxy) -> float:
    wave = Wave(proxy, _device_context(lab), CALIBRATION_DEVICES, patience=10)
    before = proxy.process.cpu_seconds()
    if wave.run(at_once=4).devices_in < CALIBRATION_DEVICES:
        raise BenchmarkError("not all devices got in, though they came four at a time")
    return (proxy.process.cpu_seconds() - before) / CALIBRATION_DEVICES


def _run_wave(lab: Lab, proxy: Proxy, count: int, patience: float) -> WaveResult:
    return Wave(proxy, _device_context(lab), count, patience).run(at_once=count)


def _device_context(lab: Lab) -> ssl.SSLContext:
    """Returns a context that skips the check of the proxy's chain, so that one core can play all the devices."""
    context = lab.tls(certificate=True, x25519=True)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    return context
