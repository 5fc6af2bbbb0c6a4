"""The time for a file to go from one app's secure store to another's, against a copy within one store.

Two processes of Tests/TransferBenchmark are activated at a gateway, and stay unlocked. The sender times only
`localServices.call` or `copyItem`, by the clock. Both read the same random file from the page cache, and return once
the new file is on disk. `store cat` then reads that file, and its digest is compared. Both processes may use all cores.

Memory is each process's peak resident size while the file is sent, less its peak while 16 MiB are sent. The kernel's
record of the peak is reset before each, since the key derivation of an activation takes more than either.
"""

import hashlib
import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

from clients.apps import USER
from results import GATEWAY, BenchmarkError, Row
from rig.gateway import Gateway, run_command, start_gateway
from rig.lab import Lab
from rig.process import Process
from rig.proxy import ProxyMode, Upstream
from rounds import interleave
from workloads.store import MIB, PASSWORD

PROGRAM = "TransferBenchmark"
SENDER = "com.example.sender"
RECEIVER = "com.example.receiver"
APPS = [
    {"id": SENDER, "allow": ["group:staff"]},
    {"id": RECEIVER, "allow": ["group:staff"], "local_services": ["com.example.transfer-file"]},
]
# Where the program puts a file that it has copied or received.
RESULT = "result"
COPY = "copy"
SMALL_MIB = 16


class File(NamedTuple):
    path: str
    digest: bytes


@dataclass(frozen=True)
class App:
    """A running app, whose store is filled and checked with the `store` commands."""

    lab: Lab
    store: Path
    child: subprocess.Popen[str]

    def read_line(self) -> str:
        assert self.child.stdout
        return self.child.stdout.readline().strip()

    def seconds_for(self, command: str) -> float:
        print(command, file=self.child.stdin, flush=True)
        answer = self.read_line()
        try:
            return float(answer)
        except ValueError:
            raise BenchmarkError(f"{command} failed: {answer}") from None

    def add_random_file(self, path: str, mebibytes: int) -> File:
        digest = hashlib.sha256()
        with self._store_command("put", path) as (stdin, _):
            for _number in range(mebibytes):
                piece = os.urandom(MIB)
                digest.update(piece)
                stdin.write(piece)
        return File(path, digest.digest())

    def check_and_remove_result(self, original: File) -> None:
        digest = hashlib.sha256()
        with self._store_command("cat", RESULT) as (_, stdout):
            while piece := stdout.read(MIB):
                digest.update(piece)
        if digest.digest() != original.digest:
            raise BenchmarkError(f"wrong response: the file in {self.store.name} differs from the original")
        with self._store_command("rm", RESULT):
            pass

    @contextmanager
    def _store_command(self, *words: str) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
        """Yields the command's input and output, and then waits for it to succeed."""
        command = [str(self.lab.options.gateway), "store", *words, "--store", str(self.store)]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=PASSWORD) as child:
            assert child.stdin
            assert child.stdout
            yield child.stdin, child.stdout
        if child.returncode != 0:
            raise BenchmarkError(f"store {words[0]} failed")


def run(lab: Lab) -> list[Row]:
    size = lab.options.file_size
    unused = Upstream(ProxyMode.TO_HTTP1, lab.unused_port)
    with (
        tempfile.TemporaryDirectory(dir=lab.folder) as folder,
        start_gateway(lab, unused, registry=Path(folder, "registry.db"), apps=APPS) as gateway,
        _start_app(lab, gateway, SENDER, Path(folder)) as sender,
        _start_app(lab, gateway, RECEIVER, Path(folder)) as receiver,
    ):
        small = sender.add_random_file("small", SMALL_MIB)
        large = sender.add_random_file("large", size)
        # The first call starts threads and loads code, which would count as memory for the small file.
        _send(small, sender, receiver)
        small_peaks = _peaks(small, sender, receiver)
        # This also brings the file into the page cache.
        large_peaks = _peaks(large, sender, receiver)
        contenders = {GATEWAY: partial(_send, large, sender, receiver), COPY: partial(_copy, large, sender)}
        seconds = interleave("transfer", lab.options.rounds, contenders)

    samples = {name: [each * 1024 / size for each in values] for name, values in seconds.items()}
    rows = [Row("transfer", "s/GiB", samples, against=[COPY], at_most=2, note=f"by the clock, for {size} MiB")]
    for role, peak in large_peaks.items():
        note = f"peaks of {small_peaks[role]:.1f} MiB for {SMALL_MIB} MiB, and {peak:.1f} MiB for {size} MiB"
        growth = {GATEWAY: [peak - small_peaks[role]]}
        rows.append(Row(f"transfer-{role}-growth", "MiB", growth, at_most=4, absolute=True, note=note))
    return rows


def _send(file: File, sender: App, receiver: App) -> float:
    seconds = sender.seconds_for(f"send {file.path} {RECEIVER}")
    receiver.check_and_remove_result(file)
    return seconds


def _copy(file: File, app: App) -> float:
    seconds = app.seconds_for(f"copy {file.path}")
    app.check_and_remove_result(file)
    return seconds


def _peaks(file: File, sender: App, receiver: App) -> dict[str, float]:
    """Returns each process's peak resident size in MiB while the file is sent."""
    processes = {"sender": Process(sender.child.pid), "receiver": Process(receiver.child.pid)}
    for process in processes.values():
        process.reset_peak()
    _send(file, sender, receiver)
    return {role: process.peak_resident_kib() / 1024 for role, process in processes.items()}


@contextmanager
def _start_app(lab: Lab, gateway: Gateway, app_id: str, folder: Path) -> Iterator[App]:
    """Runs the program, which is built beside the gateway. Its broker is in `folder`, apart from the user's apps."""
    key = json.loads(run_command(lab, "access-key", "new", USER, "--group", "staff", "--json"))["accessKey"]
    store = folder / app_id
    command = ["taskset", "--cpu-list", ",".join(map(str, lab.cores)), str(lab.options.gateway.with_name(PROGRAM))]
    command += [gateway.url, str(lab.folder / "ca.pem"), str(store), USER, key, app_id]
    environment = {**PASSWORD, "XDG_RUNTIME_DIR": str(folder)}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment) as child:
        try:
            app = App(lab, store, child)
            if (line := app.read_line()) != "ready":
                raise BenchmarkError(f"{PROGRAM} did not start: {line}")
            yield app
        finally:
            child.kill()
