"""wrk and h2load, sending a browser's request with a token or the proxy's credentials. TLS has AES-128-GCM."""

import math
import re
import subprocess
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL, PIPE

from results import BenchmarkError
from rig.lab import Lab
from rig.origin import SMALL_BODY, SMALL_PATH
from rig.process import ENVIRONMENT, LOOPBACK, WAIT_TIMEOUT, Process
from rig.proxy import Proxy, Upstream

CIPHER = "TLS_AES_128_GCM_SHA256"
BROWSER_HEADERS = {
    "user-agent": "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/131.0 Safari/537.36",
    "accept": "application/json, text/plain, */*",
    "accept-language": "en-US,en;q=0.9",
    "cookie": f"id={'c0de' * 17}; layout=wide",
}

# wrk has no option for the cipher.
WRK_OPENSSL = f"""
openssl_conf = init
[init]
ssl_conf = ssl
[ssl]
system_default = client
[client]
Ciphersuites = {CIPHER}
"""


@dataclass(frozen=True)
class _Run:
    """A load tool's run that has ended."""

    output: str
    had_late_clients: bool
    """When its time is up, h2load overlooks a client that is still in its handshake. That client then sends requests
    until its connection is ended for it, and h2load counts their bytes but not their responses."""


def wrk(lab: Lab, proxy: Proxy, seconds: float) -> None:
    """Runs wrk with HTTP/1.1 on 64 connections, for at least `seconds`. Every status and body is checked."""
    command = [
        "wrk",
        "--threads=1",
        "--connections=64",
        f"--duration={math.ceil(seconds)}",
        f"--timeout={WAIT_TIMEOUT}",
    ]
    command += [
        f"--script={Path(__file__).with_name('check.lua')}",
        *_header_options(lab, {"Host": proxy.upstream.authority}, proxy.credentials),
    ]
    command += [proxy.url, proxy.target(SMALL_PATH), SMALL_BODY.decode()]
    output = _run(command, seconds, {"OPENSSL_CONF": lab.write("wrk.cnf", WRK_OPENSSL)}).output
    answered, wrong = map(int, output.splitlines()[-1].split())
    if wrong or not answered:
        raise BenchmarkError(f"wrong responses: {wrong} among {answered}")


def h2load(lab: Lab, proxy: Proxy, seconds: float, *, clients: int = 8, streams: int = 16) -> None:
    """Runs h2load with HTTP/2 as fast as it goes, for `seconds`."""
    flags = [f"--clients={clients}", f"--max-concurrent-streams={streams}", f"--duration={round(seconds * 1000)}ms"]
    run_h2load([*flags, *proxy_arguments(lab, proxy)], seconds, unfinished=clients * streams)


def proxy_arguments(lab: Lab, proxy: Proxy) -> list[str]:
    """Returns h2load's arguments for HTTP/2 to a proxy."""
    own = {":scheme": proxy.upstream.scheme, ":authority": proxy.upstream.authority}
    flags = ["--npn-list=h2", f"--tls13-ciphers={CIPHER}", f"--connect-to={LOOPBACK}:{proxy.port}"]
    return [*flags, *_header_options(lab, own, proxy.credentials), f"{proxy.url}{SMALL_PATH}"]


def direct_arguments(lab: Lab, upstream: Upstream) -> list[str]:
    """Returns h2load's arguments for plain HTTP/1.1 to the origin."""
    return ["--h1", *_header_options(lab, {}), f"http://{upstream.authority}{SMALL_PATH}"]


def run_h2load(arguments: list[str], seconds: float, *, unfinished: int = 0) -> None:
    """Checks every status, and that the bodies add up, allowing for `unfinished` requests when time runs out."""
    run = _run(["h2load", *arguments], seconds, {})

    def count(label: str) -> int:
        return int(re.findall(rf"(\d+)\)? {label}", run.output)[-1])

    answered = count("succeeded")
    received = count("data")
    if count("failed") or count("3xx") or not answered:
        tally = ", ".join(f"{count(label)} {label}" for label in ("2xx", "3xx", "4xx", "5xx", "errored"))
        raise BenchmarkError(f"wrong responses: {tally}")
    most = math.inf if run.had_late_clients else answered + unfinished
    if not answered <= received / len(SMALL_BODY) <= most:
        raise BenchmarkError(f"wrong responses: {answered} bodies came to {received} bytes")


def _header_options(lab: Lab, own: dict[str, str], credentials: Mapping[str, str] | None = None) -> list[str]:
    if credentials is None:
        headers = {**own, "proxy-authorization": f"Bearer {lab.token}", **BROWSER_HEADERS}
    else:
        headers = {**own, **BROWSER_HEADERS, **credentials}
    return [f"--header={name}: {value}" for name, value in headers.items()]


def _run(command: list[str], seconds: float, environment: dict[str, str]) -> _Run:
    deadline = time.monotonic() + seconds + WAIT_TIMEOUT
    had_late_clients = False
    with subprocess.Popen(command, env=ENVIRONMENT | environment, stdin=DEVNULL, stdout=PIPE, stderr=PIPE) as child:
        while True:
            try:
                output, errors = child.communicate(timeout=1)
                break
            except subprocess.TimeoutExpired as unfinished:
                if time.monotonic() > deadline:
                    child.kill()
                    raise BenchmarkError(f"{command[0]} did not finish") from None
                if b"Stopped all clients" in (unfinished.output or b""):
                    had_late_clients = True
                    Process(child.pid).shut_down_sockets()
    if child.returncode:
        raise BenchmarkError(f"{command[0]} failed: {(errors or output).decode().strip()}")
    return _Run(output.decode(), had_late_clients)
