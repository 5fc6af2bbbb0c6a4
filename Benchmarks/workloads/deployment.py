"""Throughput and latency of a gateway that is already running, as seen from this machine.

Each connection is a process that asks for the target over and over, as a forwarded HTTP/1.1 request. The client is
Python's, because wrk and h2load neither verify a server nor present a certificate, so throughput is a lower bound on
what the gateway can do. Every response must be a 200 with the same body as the first, so the target should be static.
With a process id, the gateway's CPU time is divided by these requests, and any other traffic inflates it.
"""

import ssl
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from functools import partial
from http.client import HTTPException, HTTPSConnection

from options import Deployment
from results import GATEWAY, BenchmarkError, Row
from rig.process import WAIT_TIMEOUT, Process
from rounds import for_seconds, interleave


def run(deployment: Deployment, rounds: int, seconds: float) -> list[Row]:
    with closing(_dial(deployment)) as connection:
        body = _fetch(deployment, connection)
    found = interleave("deployment", rounds, {GATEWAY: partial(_round, deployment, body, seconds)})[GATEWAY]
    return [Row(name, unit, {GATEWAY: [figures[name, unit] for figures in found]}) for name, unit in found[0]]


def _round(deployment: Deployment, body: bytes, seconds: float) -> dict[tuple[str, str], float]:
    process = Process(deployment.pid) if deployment.pid else None
    before = process.cpu_seconds() if process else 0
    with ProcessPoolExecutor(deployment.connections) as pool:
        running = [pool.submit(_time_requests, deployment, body, seconds) for _ in range(deployment.connections)]
        connections = [future.result() for future in running]
    durations = sorted(duration for connection in connections for duration in connection)
    figures = {
        ("throughput", "requests/s"): sum(len(connection) / sum(connection) for connection in connections),
        ("latency-p50", "ms"): statistics.median(durations) * 1000,
        ("latency-p99", "ms"): durations[int(len(durations) * 0.99)] * 1000,
    }
    if process:
        figures["cpu", "us/request"] = (process.cpu_seconds() - before) / len(durations) * 1e6
    return figures


def _time_requests(deployment: Deployment, body: bytes, seconds: float) -> list[float]:
    durations = []
    with closing(_dial(deployment)) as connection:
        for _ in for_seconds(seconds):
            start = time.monotonic()
            if _fetch(deployment, connection) != body:
                raise BenchmarkError("wrong response: the body differs from the first one")
            durations.append(time.monotonic() - start)
    return durations


def _dial(deployment: Deployment) -> HTTPSConnection:
    context = ssl.create_default_context(cafile=deployment.ca)
    if deployment.certificate:
        context.load_cert_chain(deployment.certificate, deployment.key)
    connection = HTTPSConnection(deployment.host, deployment.port, timeout=WAIT_TIMEOUT, context=context)
    connection.connect()
    return connection


def _fetch(deployment: Deployment, connection: HTTPSConnection) -> bytes:
    headers = {"Proxy-Authorization": f"Bearer {deployment.token}"} if deployment.token else {}
    try:
        connection.request("GET", deployment.target, headers=headers)
        response = connection.getresponse()
        if response.status != 200:
            raise BenchmarkError(f"wrong response: {response.status} {response.reason}")
        return response.read()
    except HTTPException as error:
        raise BenchmarkError(f"wrong response: {error!r}") from error
