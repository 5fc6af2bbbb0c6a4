"""CPU time for SQL in the secure store, through the public API, against SQLite's C API on an ordinary file.

Tests/StoreBenchmark runs each contender on the same SQLite library and the same table, with a rollback journal and
synchronised commits. It inserts 100,000 rows of 120 bytes in transactions of 10,000, and then reads rows by their
primary key: from a part of the table that fits SQLite's cache, and from all of it, which is six times that cache. Each
read is a transaction of its own, except in the rows that say otherwise. The store gets plain values and returns rows;
the contender "codable" encodes and decodes a struct.
"""

import subprocess
import tempfile
from functools import partial

from results import GATEWAY, BenchmarkError, Row
from rig.lab import Lab
from rounds import interleave

MODES = {GATEWAY: "values", "sqlite": "sqlite", "codable": "codable"}
OPERATIONS = ["insert", "read", "read-uncached", "read-in-transaction", "read-uncached-in-transaction"]


def run(lab: Lab) -> list[Row]:
    found = interleave("sql", lab.options.rounds, {name: partial(measure, lab, mode) for name, mode in MODES.items()})
    return [
        Row(
            f"sql-{operation}",
            "µs/row",
            {name: [sample[operation] for sample in samples] for name, samples in found.items()},
            against=["sqlite"],
            at_most=3,
        )
        for operation in OPERATIONS
    ]


def measure(lab: Lab, mode: str) -> dict[str, float]:
    """Runs StoreBenchmark, and returns the microseconds of CPU time for each of its operations."""
    program = lab.options.gateway.with_name("StoreBenchmark")
    if not program.is_file():
        raise BenchmarkError(f"there is no {program}; run `make build`")
    with tempfile.TemporaryDirectory(dir=lab.folder) as folder:
        result = subprocess.run([program, mode, folder], capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise BenchmarkError(f"StoreBenchmark {mode} failed: {result.stderr.strip()}")
    return {operation: float(cost) for operation, cost in map(str.split, result.stdout.splitlines())}
