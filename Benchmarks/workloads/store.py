"""CPU time for a GiB into and out of the secure store, against the bare cipher, and the memory that it takes.

`store put` reads a file from the page cache, and `store cat` writes to /dev/null. The time is user and system time,
less that of the same command for one byte, which is mostly scrypt. Writing from memory is a `SecureFileHandle` in
StoreBenchmark, which has no input to read. `openssl speed` counts CPU time too, for AES-256-GCM on blocks of the
store's 16 KiB. A plain copy by dd, synchronised likewise, shows the file system's share. Waiting for the disk is in the
note only. A large write bypasses the page cache, so reading is measured twice: from the page cache, and from the disk.
Memory is the resident size near the end of the GiB, less that after its first 16 MiB.
"""

import hashlib
import os
import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from results import GATEWAY, BenchmarkError, Row
from rig.lab import Lab
from rig.process import ENVIRONMENT, Process
from rounds import interleave
from workloads import sql

MIB = 1 << 20
PASSWORD = {**ENVIRONMENT, "SALLYPORT_PASSWORD": "benchmark"}


class Cost(NamedTuple):
    cpu: float
    elapsed: float


def run(lab: Lab) -> list[Row]:
    source = lab.folder / "gibibyte"
    byte = Path(lab.write("byte", "x"))
    copy = lab.folder / "copy"
    with source.open("wb") as file:
        for _ in range(1024):
            file.write(os.urandom(MIB))
        os.fsync(file.fileno())

    def store(*words: str) -> list[str]:
        return [str(lab.options.gateway), "store", *words, "--store", str(lab.folder / "store")]

    def beyond_one_byte(verb: str, *, is_cached: bool = True) -> Cost:
        # Beforehand, `put` frees the last GiB, and `cat` brings the file into the page cache.
        _cost(store(verb, "large"), byte)
        if not is_cached:
            _drop_from_page_cache(lab.folder / "store/files")
        large = _cost(store(verb, "large"), source)
        small = _cost(store(verb, "small"), byte)
        return Cost(large.cpu - small.cpu, large.elapsed - small.elapsed)

    def plain_copy() -> Cost:
        copy.unlink(missing_ok=True)
        return _cost(["dd", f"of={copy}", "bs=256K", "conv=fdatasync"], source)

    _cost(store("init"), byte)
    _cost(store("put", "small"), byte)
    growth = {"put": [_growth_of_put(store("put", "large"), source)]}
    growth["cat"] = [_growth_of_cat(store("cat", "large"), source)]
    contenders: dict[str, Callable[[], Cost]] = {verb: partial(beyond_one_byte, verb) for verb in ("put", "cat")}
    contenders["cat from disk"] = partial(beyond_one_byte, "cat", is_cached=False)
    contenders["handle"] = partial(_write_from_memory, lab)
    costs = interleave("store", lab.options.rounds, {**contenders, "dd": plain_copy, "openssl": _cipher})
    cpu = {name: [cost.cpu for cost in samples] for name, samples in costs.items()}
    elapsed = {name: f"{statistics.median(cost.elapsed for cost in samples):.2f} s" for name, samples in costs.items()}
    row = partial(Row, unit="s/GiB", against=["openssl"], at_most=2)
    return [
        row(
            "store-write",
            samples={GATEWAY: cpu["put"], "openssl": cpu["openssl"], "dd": cpu["dd"]},
            note=f"{elapsed['put']} by the clock, and {elapsed['dd']} for dd",
        ),
        row("store-write-from-memory", samples={GATEWAY: cpu["handle"], "openssl": cpu["openssl"]}),
        row(
            "store-read",
            samples={GATEWAY: cpu["cat"], "openssl": cpu["openssl"]},
            note=f"{elapsed['cat']} by the clock",
        ),
        row(
            "store-read-from-disk",
            samples={GATEWAY: cpu["cat from disk"], "openssl": cpu["openssl"]},
            at_most=None,
            note=f"{elapsed['cat from disk']} by the clock",
        ),
        *(Row(f"store-{verb}-growth", "MiB", {GATEWAY: mib}, at_most=4, absolute=True) for verb, mib in growth.items()),
    ]


def _cost(command: Sequence[str], source: Path) -> Cost:
    start = time.monotonic()
    with source.open("rb") as stdin:
        child = subprocess.Popen(command, stdin=stdin, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, env=PASSWORD)
    _, status, usage = os.wait4(child.pid, 0)
    _, errors = child.communicate()
    if status != 0:
        raise BenchmarkError(f"{' '.join(command[:3])} failed: {errors.decode().strip()}")
    return Cost(usage.ru_utime + usage.ru_stime, time.monotonic() - start)


def _write_from_memory(lab: Lab) -> Cost:
    seconds = sql.measure(lab, "file")["write"] / 1e6
    return Cost(seconds, seconds)


def _drop_from_page_cache(folder: Path) -> None:
    for path in folder.iterdir():
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def _cipher() -> Cost:
    command = ["openssl", "speed", "-mr", "-seconds", "1", "-bytes", "16384", "-evp", "aes-256-gcm"]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    seconds = 1024 * MIB / float(output.split("+F:")[1].split(":")[2].split()[0])
    return Cost(seconds, seconds)


def _growth_of_put(command: Sequence[str], source: Path) -> float:
    sizes = []
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=PASSWORD) as child, source.open("rb") as file:
        assert child.stdin
        while piece := file.read(16 * MIB):
            child.stdin.write(piece)
            sizes.append(Process(child.pid).resident_kib())
    if child.returncode != 0:
        raise BenchmarkError("store put failed")
    return (sizes[-1] - sizes[0]) / 1024


def _growth_of_cat(command: Sequence[str], source: Path) -> float:
    sizes: list[int] = []
    digest = hashlib.sha256()
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=PASSWORD) as child, source.open("rb") as file:
        assert child.stdout
        # The last piece is left out, since the process is gone after it.
        while len(sizes) < 63 and len(piece := child.stdout.read(16 * MIB)) == 16 * MIB:
            digest.update(piece)
            sizes.append(Process(child.pid).resident_kib())
        digest.update(child.stdout.read())
        if digest.digest() != hashlib.file_digest(file, "sha256").digest():
            raise BenchmarkError("store cat did not print what was put")
    return (sizes[-1] - sizes[0]) / 1024
