"""A throwaway copy of this machine, with loopback only, and without the checkout or Swift's runtime."""

import json
import os
import shutil
import subprocess
from pathlib import Path

from harness.processes import REPOSITORY, Process, run
from harness.waiting import wait_until

SCRIPTS = Path(__file__).parent


class Machine:
    """A container on a copy of the host's file system. Everything in it ends with the test."""

    def __init__(self, lab):
        assert os.geteuid() == 0, "installing the package needs root, with the right to make namespaces and mounts"
        self._lab = lab
        runtime = json.loads(run("swiftc", "-print-target-info").stdout)["paths"]["runtimeResourcePath"]
        folder = lab.new_folder("machine")
        namespaces = ["--mount", "--net", "--pid", "--fork", "--kill-child"]
        holder = Process(lab, "unshare", *namespaces, SCRIPTS / "make-machine.sh", folder, REPOSITORY, runtime)
        holder.wait_for_output("ready to enter")
        first = run("pgrep", "--parent", holder.id).stdout.strip()
        self._root = Path(f"/proc/{first}/root")
        entry = ["nsenter", f"--target={first}", "--mount", "--net", "--pid", "--root", "--wd"]
        self._shell = [*entry, "env", "--ignore-environment", "PATH=/usr/sbin:/usr/bin:/sbin:/bin", "sh", "-ec"]

        self.path("/run/systemd/system").mkdir(parents=True)
        self.path("/run/journal").touch()
        shutil.copy(SCRIPTS / "systemctl.sh", self.path("/usr/bin/systemctl"))

    def path(self, inside):
        return self._root / inside.lstrip("/")

    def attempt(self, script):
        """Runs a shell script and returns its result. There is no time limit, since apt can be slow."""
        command = [*self._shell, f"cd /tmp; {script}"]
        return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)

    def run(self, script):
        result = self.attempt(script)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def start(self, script):
        return Process(self._lab, *self._shell, script)

    def wait_for_text(self, file, text):
        wait_until(lambda: self.path(file).exists() and text in self.path(file).read_text(), f"{text!r} in {file}")
