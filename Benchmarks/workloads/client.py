"""The client library's CPU time against curl's, through the same gateway to the same nginx.

The app is Tests/ClientBenchmark, which uses only the public API and the system's malloc. Both programs make one request
after another on one connection, for https:// in a tunnel and for http:// forwarded. Curl is given the ciphers that the
app has negotiated. The time is user and system time of all threads. The app reads its own clock after a warm-up, and
curl's figure is the difference between a long run and a short one, so neither includes a start or a key derivation.

The app compares each body, and its record must show the intended kind of request. Curl's bodies are compared in a
separate run and go to /dev/null in the timed ones. For both, nginx must have counted the right number of requests.
"""

import filecmp
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from clients.apps import Ciphers, Report, run_app, run_curl
from results import GATEWAY, BenchmarkError, Row
from rig.gateway import ORIGIN_NAME, Gateway, rule, start_gateway
from rig.lab import Lab
from rig.named_origin import start_named_origin
from rig.origin import LARGE_SIZE, SMALL_BODY, SMALL_PATH, Origin
from rig.proxy import ProxyMode
from rounds import interleave

CURL = "curl"
REQUEST = "a request"
SCHEMES = ("https", "http")
WARM_UP = 200
REQUESTS_A_SECOND = 3_000
MIB = 1 << 20
GIB = 1 << 30
DISCARD = Path(os.devnull)
LOCATIONS = """
    location = /uncacheable { alias files/small; add_header Cache-Control no-store; }
    location = /revalidated { alias files/small; add_header Cache-Control no-cache; }
    location = /fresh { alias files/small; add_header Cache-Control max-age=3600; }
    location = /cookie {
        alias files/small;
        add_header Cache-Control no-store;
        add_header Set-Cookie "session=$request_id; Max-Age=3600; Path=/";
        add_header Seen-Cookie $http_cookie;
    }
    location = /download { sendfile on; }
"""


@dataclass(frozen=True)
class Case:
    """A kind of small request. A device has a cookie, which curl then sends too."""

    name: str
    path: str
    at_most: float
    as_device: bool = True
    transactions: tuple[str, ...] = ("networkLoad 200",)

    @property
    def first_path(self) -> str:
        return COOKIE.path if self.as_device else SMALL_PATH


BARE = Case("request", SMALL_PATH, 2, as_device=False)
UNCACHEABLE = Case("device", "/uncacheable", 3)
COOKIE = Case("cookie", "/cookie", 3)
REVALIDATED = Case("revalidated", "/revalidated", 3, transactions=("localCache 200", "networkLoad 304"))
HIT = Case("hit", "/fresh", 0.5, transactions=("localCache 200",))


class Bench:
    """A running gateway and origin, and the measurements that are made through them."""

    def __init__(self, lab: Lab, gateway: Gateway, origin: Origin) -> None:
        self.lab = lab
        self.gateway = gateway
        self.origin = origin
        self.count = max(1, round(REQUESTS_A_SECOND * lab.options.seconds))
        self.ciphers = Ciphers(gateway=self._cipher("http"), server=self._cipher("https"))

    def url(self, scheme: str, path: str) -> str:
        port = self.origin.secure_port if scheme == "https" else self.origin.plain_port
        return f"{scheme}://{ORIGIN_NAME}:{port}{path}"

    def app_request(self, scheme: str, case: Case) -> float:
        """Returns the app's microseconds for one request."""
        # Besides those of the plan, there is a first request and a last one.
        with self._serving(2 if case is HIT else WARM_UP + self.count + 2):
            report = self._run_app(scheme, case, WARM_UP, self.count)
        if tuple(report.transactions) != case.transactions or (case is COOKIE and not report.cookie):
            raise BenchmarkError(f"wrong response for {case.path}: {report}")
        return report.cpu_seconds / self.count * 1e6

    def curl_request(self, scheme: str, case: Case) -> float:
        """Returns curl's microseconds for one request."""
        bodies = self.lab.folder / "bodies"
        self._run_curl(scheme, case, WARM_UP, bodies)
        if bodies.read_bytes() != (b"" if case is REVALIDATED else SMALL_BODY * (WARM_UP + 1)):
            raise BenchmarkError(f"wrong response to curl for {case.path}")
        short = self._run_curl(scheme, case, WARM_UP, DISCARD)
        long = self._run_curl(scheme, case, WARM_UP + self.count, DISCARD)
        return (long - short) / self.count * 1e6

    def app_download(self, scheme: str) -> float:
        """Returns the app's seconds for a GiB."""
        with self._downloading() as destination:
            plan = {**self._plan(scheme, BARE, 0, 1), "url": self.url(scheme, "/download")}
            report = run_app(self.lab, self.gateway, {**plan, "destination": str(destination)})
        return report.cpu_seconds * GIB / LARGE_SIZE

    def curl_download(self, scheme: str) -> float:
        """Returns curl's seconds for a GiB."""
        curl = partial(run_curl, self.lab, self.gateway, self.ciphers, output=DISCARD)
        with self._downloading() as destination:
            large = curl(["--output", str(destination), self.url(scheme, "/download")])
        return (large - curl([self.url(scheme, SMALL_PATH)])) * GIB / LARGE_SIZE

    def _plan(self, scheme: str, case: Case, warm_up: int, count: int) -> dict[str, object]:
        urls = {"firstURL": self.url(scheme, case.first_path), "url": self.url(scheme, case.path)}
        return {**urls, "bodyFile": self.lab.write("body", SMALL_BODY.decode()), "warmUpCount": warm_up, "count": count}

    def _run_app(self, scheme: str, case: Case, warm_up: int, count: int) -> Report:
        return run_app(self.lab, self.gateway, self._plan(scheme, case, warm_up, count), as_device=case.as_device)

    def _run_curl(self, scheme: str, case: Case, count: int, output: Path) -> float:
        arguments = ["--cookie", ""] if case.as_device else []
        if case is REVALIDATED:
            arguments += ["--time-cond", "files/small"]
        # A range in the fragment repeats the request without changing it.
        arguments += [self.url(scheme, case.first_path), self.url(scheme, f"{case.path}#[1-{count}]")]
        with self._serving(count + 1):
            return run_curl(self.lab, self.gateway, self.ciphers, arguments, output)

    def _cipher(self, scheme: str) -> str:
        """Returns the cipher of the app's innermost TLS: the gateway's for http://, and the server's for https://."""
        cipher = self._run_app(scheme, BARE, 0, 1).cipher_suite
        if cipher is None:
            raise BenchmarkError(f"the app's record for {scheme} names no cipher")
        return cipher

    @contextmanager
    def _serving(self, expected: int) -> Iterator[None]:
        before = self.origin.requests_served()
        yield
        # Reading the counter is a request too.
        if (served := self.origin.requests_served() - before - 1) != expected:
            raise BenchmarkError(f"wrong response count: nginx served {served} requests in place of {expected}")

    @contextmanager
    def _downloading(self) -> Iterator[Path]:
        destination = self.lab.folder / "downloaded"
        # A virtual machine gives idle memory back to its host, and pays many times over for the next use of each page.
        # Writing and removing a larger file just before leaves memory that is ready, for both contenders.
        with destination.open("wb") as file:
            file.writelines([bytes(MIB)] * (2 * LARGE_SIZE // MIB))
        destination.unlink()
        yield destination
        if not filecmp.cmp(destination, self.lab.folder / "files/download", shallow=False):
            raise BenchmarkError("wrong response: the downloaded file differs")
        destination.unlink()


@contextmanager
def _open_bench(lab: Lab) -> Iterator[Bench]:
    with start_named_origin(lab, LOCATIONS) as origin:
        upstream = origin.upstream(ProxyMode.TO_HTTP2, ORIGIN_NAME)
        plain = [rule(ORIGIN_NAME, origin.plain_port)]
        with start_gateway(lab, upstream, other_rules=plain, registry=lab.folder / "client.db") as gateway:
            yield Bench(lab, gateway, origin)


def requests(lab: Lab) -> list[Row]:
    rows: list[Row] = []
    with _open_bench(lab) as bench:
        for scheme in SCHEMES:
            for case in BARE, UNCACHEABLE, COOKIE, REVALIDATED, HIT:
                name = f"client-{case.name}-{scheme}"
                contenders = {GATEWAY: partial(bench.app_request, scheme, case)}
                if case is HIT:
                    contenders[REQUEST] = partial(bench.app_request, scheme, UNCACHEABLE)
                else:
                    contenders[CURL] = partial(bench.curl_request, scheme, case)
                samples = interleave(name, lab.options.rounds, contenders)
                rows.append(Row(name, "us/request", samples, against=[CURL, REQUEST], at_most=case.at_most))
    return rows


def downloads(lab: Lab) -> list[Row]:
    rows: list[Row] = []
    with _open_bench(lab) as bench:
        with (lab.folder / "files/download").open("wb") as file:
            file.write(os.urandom(LARGE_SIZE))
            os.fsync(file.fileno())
        for scheme in SCHEMES:
            name = f"client-download-{scheme}"
            contenders = {GATEWAY: partial(bench.app_download, scheme), CURL: partial(bench.curl_download, scheme)}
            rows.append(
                Row(name, "s/GiB", interleave(name, lab.options.rounds, contenders), against=[CURL], at_most=1.2)
            )
    return rows
