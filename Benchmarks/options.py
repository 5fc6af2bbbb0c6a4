"""The command line."""

import argparse
import math
import os
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

BUILD = Path(__file__).resolve().parents[1] / ".build"

DESCRIPTION = """\
Measures the gateway beside other proxies on loopback, or a gateway that is already running.
A wrong response fails its workload and makes the exit status 1. A missed target is only shown."""


@dataclass(frozen=True)
class Deployment:
    host: str
    port: int
    target: str
    ca: Path | None
    certificate: Path | None
    key: Path | None
    token: str | None = field(repr=False)
    connections: int
    pid: int | None


@dataclass(frozen=True)
class Options:
    workloads: list[str]
    peers: list[str]
    gateway: Path
    rounds: int
    seconds: float
    users: int
    file_size: int
    """In MiB."""
    output: Path
    deployment: Deployment | None


def parse(workloads: Mapping[str, str], peers: Collection[str]) -> Options:
    parser = _parser(workloads, peers)
    given = parser.parse_intermixed_args()
    chosen_peers = [] if given.peers == "none" else given.peers.split(",")
    for kind, names, known in ("workload", given.workloads, workloads), ("peer", chosen_peers, peers):
        if unknown := [name for name in names if name not in known]:
            parser.error(f'unknown {kind} "{unknown[0]}"; choose from {", ".join(known)}')
    try:
        deployment = _deployment(given)
    except ValueError as error:
        parser.error(str(error))
    if not deployment and not given.gateway.is_file():
        parser.error(f"there is no gateway at {given.gateway}; run `make build` or give --gateway")
    chosen = list(dict.fromkeys(given.workloads or workloads))
    return Options(
        chosen,
        chosen_peers,
        given.gateway.resolve(),
        given.rounds,
        given.seconds,
        given.users,
        given.file_size,
        given.output,
        deployment,
    )


def _parser(workloads: Mapping[str, str], peers: Collection[str]) -> argparse.ArgumentParser:
    width = max(map(len, workloads)) + 2
    parser = argparse.ArgumentParser(
        description=DESCRIPTION,
        epilog="workloads:\n" + "\n".join(f"  {name:{width}}{summary}" for name, summary in workloads.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    binary = os.environ.get("SALLYPORT_BINARY", BUILD / "release/sallyport")
    add = parser.add_argument
    add("workloads", nargs="*", metavar="WORKLOAD", help="what to run (default: all)")
    add("--peers", metavar="LIST", default=",".join(peers), help="or none (default: %(default)s)")
    add("--rounds", metavar="N", type=_positive(int), default=5, help="samples behind each median (default: 5)")
    add("--seconds", metavar="S", type=_positive(float), default=1, help="length of a sample (default: 1)")
    add("--users", metavar="N", type=_positive(int), default=100_000, help="in a large directory (default: 100000)")
    add("--file-size", metavar="MIB", type=_positive(int), default=1024, help="for transfer (default: 1024)")
    add("--gateway", metavar="FILE", type=Path, default=binary, help="default: $SALLYPORT_BINARY or the release build")
    add(
        "--output", metavar="DIR", type=Path, default=BUILD / "bench", help="for JSON and chart (default: .build/bench)"
    )
    add = parser.add_argument_group(
        "a running gateway", "Give a certificate, or a token in SALLYPORT_TOKEN."
    ).add_argument
    add("--proxy", metavar="URL", help="such as https://gateway.corp.example:8443")
    add("--target", metavar="URL", help="a static resource behind it")
    add("--proxy-cacert", metavar="FILE", type=_file, help="the gateway's authority (default: the system's)")
    add("--proxy-cert", metavar="FILE", type=_file, help="a client certificate")
    add("--proxy-key", metavar="FILE", type=_file, help="its key, if that is a file of its own")
    add("--connections", metavar="N", type=_positive(int), default=8, help="at once (default: 8)")
    add("--pid", type=_positive(int), help="the gateway's process, if it runs here, to measure its CPU time")
    return parser


def _deployment(given: argparse.Namespace) -> Deployment | None:
    files = given.proxy_cacert, given.proxy_cert, given.proxy_key
    if not any([given.proxy, given.target, given.pid, *files]):
        return None
    proxy = urlsplit(given.proxy or "")
    target = urlsplit(given.target or "")
    token = os.environ.get("SALLYPORT_TOKEN", "").strip()
    if proxy.scheme != "https" or not proxy.hostname:
        raise ValueError("--proxy needs an https:// URL")
    if target.scheme not in ("http", "https") or not target.hostname:
        raise ValueError("--target needs an http:// or https:// URL")
    if not (token or given.proxy_cert):
        raise ValueError("--proxy needs --proxy-cert, or a token in SALLYPORT_TOKEN")
    if given.workloads:
        raise ValueError("workloads start gateways of their own, so they don't go with --proxy")
    if given.pid and not Path(f"/proc/{given.pid}").exists():
        raise ValueError(f"there is no process {given.pid}")
    return Deployment(proxy.hostname, proxy.port or 443, given.target, *files, token, given.connections, given.pid)


def _positive(kind: Callable[[str], float]) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not 0 < kind(text) < math.inf:
            raise argparse.ArgumentTypeError("must be above zero")
        return kind(text)

    return number


def _file(text: str) -> Path:
    if not Path(text).is_file():
        raise argparse.ArgumentTypeError(f"there is no file {text}")
    return Path(text)
