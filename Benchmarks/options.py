"""The command line."""

import argparse
import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

BUILD = Path(__file__).resolve().parents[1] / ".build"


@dataclass(frozen=True)
class Options:
    workloads: list[str]
    gateway: Path
    rounds: int


def parse(workloads: Collection[str]) -> Options:
    parser = argparse.ArgumentParser(description="Measures the gateway on loopback.")
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=f"any of {', '.join(workloads)}")
    parser.add_argument("--gateway", type=Path, default=os.environ.get("SALLYPORT_BINARY", BUILD / "release/sallyport"))
    parser.add_argument("--rounds", type=int, default=5)
    given = parser.parse_args()
    return Options(given.workloads or list(workloads), given.gateway.resolve(), given.rounds)
