"""The two programs whose own CPU time is measured: an app on the client library, and curl."""

import json
import os
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from results import BenchmarkError
from rig.gateway import Gateway, run_command
from rig.lab import Lab
from rig.process import ENVIRONMENT

APP = "ClientBenchmark"
USER = "erin"
RUN_TIMEOUT = 300


class Report(NamedTuple):
    """What the app prints. Tests/ClientBenchmark describes the fields."""

    cpu_seconds: float
    transactions: list[str]
    cipher_suite: str | None
    cookie: str | None


class Ciphers(NamedTuple):
    gateway: str
    server: str


def run_app(lab: Lab, gateway: Gateway, plan: Mapping[str, object], *, as_device: bool = False) -> Report:
    """Runs the app, which is built beside the gateway. As a device, it is activated anew with an empty store."""
    with tempfile.TemporaryDirectory(dir=lab.folder) as folder:
        settings = {"gateway": gateway.url, "caFile": "ca.pem", "token": lab.token, **plan}
        if as_device:
            key = json.loads(run_command(lab, "access-key", "new", USER, "--group", "staff", "--json"))["accessKey"]
            settings["activation"] = {"store": f"{folder}/store", "user": USER, "accessKey": key}
        command = [str(lab.options.gateway.with_name(APP)), lab.write("plan.json", json.dumps(settings))]
        output = Path(folder, "output")
        _run(lab, command, output)
        report = json.loads(output.read_text())
    return Report(report["cpuSeconds"], report["transactions"], report.get("cipherSuite"), report.get("cookie"))


def run_curl(lab: Lab, gateway: Gateway, ciphers: Ciphers, arguments: Sequence[str], output: Path) -> float:
    """Runs curl through the gateway, and returns the CPU seconds of its whole process."""
    command = ["curl", "--disable", "--silent", "--show-error", "--fail", "--fail-early", "--cacert", "ca.pem"]
    command += ["--proxy", gateway.url, "--noproxy", "", "--proxy-cacert", "ca.pem"]
    command += ["--proxy-header", f"Proxy-Authorization: Bearer {lab.token}"]
    command += ["--proxy-tls13-ciphers", ciphers.gateway, "--tls13-ciphers", ciphers.server]
    return _run(lab, [*command, *arguments], output)


def _run(lab: Lab, command: Sequence[str], output: Path) -> float:
    """Runs a program on all cores, as an app has them, and returns its CPU seconds."""
    launcher = ["taskset", "--cpu-list", ",".join(map(str, lab.cores)), "timeout", str(RUN_TIMEOUT)]
    with output.open("wb") as stdout, tempfile.TemporaryFile("w+") as stderr:
        child = subprocess.Popen([*launcher, *command], cwd=lab.folder, env=ENVIRONMENT, stdout=stdout, stderr=stderr)
        _, status, usage = os.wait4(child.pid, 0)
        child.wait()
        stderr.seek(0)
        if status != 0:
            reason = stderr.read().strip() or output.read_text(errors="replace").strip()
            raise BenchmarkError(f"{Path(command[0]).name} failed or got a wrong response: {reason}")
    return usage.ru_utime + usage.ru_stime
