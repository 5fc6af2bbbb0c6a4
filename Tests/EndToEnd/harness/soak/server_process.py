"""The server program as a process that can be killed and started again."""

import signal
import sys

from harness.origins import Origin
from harness.processes import REPOSITORY, Process
from harness.soak.server import KINDS, READY


class ServerProcess(Origin):
    """A running origin server of one kind."""

    def __init__(self, lab, kind):
        super().__init__(lab.reserve_port(), "https" if KINDS[kind] else "http")
        self.kind = kind
        self._lab = lab
        self.start()

    def start(self):
        pki = self._lab.pki
        arguments = [self.kind, self.port, pki.certificate("server"), pki.key("server")]
        modules = {"PYTHONPATH": str(REPOSITORY / "Tests/EndToEnd")}
        self._process = Process(self._lab, sys.executable, "-m", "harness.soak.server", *arguments, environment=modules)
        self._process.wait_for_output(READY)

    def kill(self):
        """Kills the server, and fails if it has reported a fault."""
        self._process.signal(signal.SIGKILL)
        status = self._process.wait_for_exit()
        errors = self._process.output.removeprefix(READY)
        assert (status, errors) == (-signal.SIGKILL, ""), f"the {self.kind} server says: {errors}"
