"""A running process, and what it has used."""

import contextlib
import ctypes
import os
import re
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from results import BenchmarkError

LOOPBACK = "127.0.0.1"
WAIT_TIMEOUT = 30
# The number of the system call that copies another process's descriptor. Python has no wrapper for it.
PIDFD_GETFD = 438

# Debian keeps servers in /usr/sbin, which is not on an ordinary user's path.
ENVIRONMENT = {**os.environ, "PATH": f"{os.environ['PATH']}:/usr/sbin"}


@dataclass(frozen=True)
class Process:
    pid: int

    def cpu_seconds(self) -> float:
        """Returns the user and system time of all threads, with the scheduler's nanosecond precision."""
        # This is the clock that clock_getcpuclockid(3) names; Python has no wrapper for that function.
        return time.clock_gettime(~self.pid << 3 | 2)

    def cpu_seconds_by_thread(self) -> dict[str, float]:
        """Returns each thread's CPU time. One that ends meanwhile, as those of short jobs do, is left out."""
        seconds: dict[str, float] = {}
        for thread in Path(f"/proc/{self.pid}/task").iterdir():
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                seconds[thread.name] = int((thread / "schedstat").read_text().split()[0]) / 1e9
        return seconds

    def pin_only_busiest_thread(self, work: Callable[[], object], other_cores: Iterable[int]) -> None:
        """Runs `work`, leaves the thread that did most of it where it is, and lets the others run on `other_cores`."""
        before = self.cpu_seconds_by_thread()
        work()
        spent = {thread: seconds - before.get(thread, 0) for thread, seconds in self.cpu_seconds_by_thread().items()}
        cores = set(other_cores)
        for thread in sorted(spent, key=spent.__getitem__)[:-1]:
            with contextlib.suppress(ProcessLookupError):
                os.sched_setaffinity(int(thread), cores)

    def resident_kib(self) -> int:
        # The counter in /proc/PID/status is only approximate.
        return int(re.findall(r"^Rss: +(\d+)", Path(f"/proc/{self.pid}/smaps_rollup").read_text(), re.MULTILINE)[0])

    def peak_resident_kib(self) -> int:
        """Returns the largest resident size since the start, or since `reset_peak`."""
        return int(re.findall(r"^VmHWM:\s+(\d+)", Path(f"/proc/{self.pid}/status").read_text(), re.MULTILINE)[0])

    def reset_peak(self) -> None:
        Path(f"/proc/{self.pid}/clear_refs").write_text("5")

    def shut_down_sockets(self) -> None:
        """Ends every connection of a child process, which sees that as the peer's doing."""
        libc = ctypes.CDLL(None)
        handle = os.pidfd_open(self.pid)
        for descriptor in Path(f"/proc/{self.pid}/fd").iterdir():
            # Each call fails harmlessly for a descriptor that has been closed, or that is no socket.
            copy = libc.syscall(PIDFD_GETFD, handle, int(descriptor.name), 0)
            libc.shutdown(copy, socket.SHUT_RDWR)
            libc.close(copy)
        os.close(handle)

    def microseconds_each(self, work: Callable[[], int]) -> float:
        """Runs `work`, which returns a count of units, and returns the CPU time for each."""
        before = self.cpu_seconds()
        units = work()
        return (self.cpu_seconds() - before) / units * 1e6


@contextmanager
def reserved_port() -> Iterator[int]:
    """Yields a port on loopback that the kernel gives to nobody else until the end of the block.

    Another program can take a port that is merely free before the server has started. So a placeholder stays bound to
    it, and never listens. Linux lets a server bind beside the placeholder as long as both set SO_REUSEADDR.
    """
    with socket.socket() as placeholder:
        placeholder.bind((LOOPBACK, 0))
        placeholder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        yield placeholder.getsockname()[1]


@contextmanager
def serve(command: Sequence[str], ports: Sequence[int], folder: Path, cores: Iterable[int]) -> Iterator[Process]:
    """Runs a server on `cores`, from the moment it listens on all `ports` to the end of the block."""
    output = folder / f"{ports[0]}.out"
    with output.open("w") as file:
        child = subprocess.Popen(
            ["taskset", "--cpu-list", ",".join(map(str, cores)), *command],
            cwd=folder,
            env=ENVIRONMENT,
            stdin=subprocess.DEVNULL,
            stdout=file,
            stderr=file,
            process_group=0,
        )
    try:
        deadline = time.monotonic() + WAIT_TIMEOUT
        while not all(map(_is_listening, ports)):
            if child.poll() is not None or time.monotonic() > deadline:
                raise BenchmarkError(f"{command[0]} did not start: {_last_lines(output)}")
            time.sleep(0.005)
        try:
            yield Process(child.pid)
        except (BenchmarkError, OSError) as error:
            # A client only sees that its connection broke. If the server ended by itself, its output says why.
            _stop(child)
            if child.returncode in (0, -signal.SIGTERM):
                raise
            raise BenchmarkError(
                f"{error}; {command[0]} ended with status {child.returncode}: {_last_lines(output)}"
            ) from error
    finally:
        _stop(child)


def _last_lines(output: Path) -> str:
    return "\n".join(output.read_text(errors="replace").splitlines()[-3:])


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


def _stop(child: subprocess.Popen[bytes]) -> None:
    # Only an orderly exit flushes the gateway's log and removes Squid's shared memory.
    child.terminate()
    with suppress(subprocess.TimeoutExpired):
        child.wait(5)
    if child.returncode is None:
        os.killpg(child.pid, signal.SIGKILL)
        child.wait()
