"""The gateway under test."""

import json
import signal

from harness.admin import Admin
from harness.agent import Agent, with_certificate, with_token
from harness.clients import CLIENTS
from harness.configuration import change_configuration, write_configuration
from harness.processes import SALLYPORT, Process
from harness.waiting import wait_until


class Gateway:
    """A running `sallyport serve`. Its test fails if it doesn't exit cleanly.

    Other keywords are sections of the configuration, as for `write_configuration`.
    """

    def __init__(self, lab, stdout=None, environment=None, launcher=(), binary=SALLYPORT, **overrides):
        self.lab = lab
        self._exit_status = 0
        self._agents = {}
        self.file = write_configuration(lab, **overrides)
        settings = json.loads(self.file.read_text())
        self.address = settings["listen"]
        self.port = _port_of(self.address)
        self.admin = Admin(_port_of(settings["admin"]["listen"]))
        self.log = self.file.parent / "transactions.log"

        command = [*launcher, binary, "serve", "--config", self.file]
        self.process = Process(lab, *command, stdout=stdout, environment=environment)
        self.process.wait_for_output(f"sallyport: listening on {self.address}")
        lab.callback(self.stop)

    def client(self, protocol, **options):
        return self.agent(**options).client() if protocol == "agent" else CLIENTS[protocol](self, **options)

    def agent(self, certificate="alice", token=None):
        """Returns the agent for this credential. It starts on first use, and all its clients share it."""
        if (certificate, token) not in self._agents:
            login = with_certificate(self, certificate) if certificate else with_token(self, token)
            self._agents[certificate, token] = Agent(login)
        return self._agents[certificate, token]

    def reload(self, **overrides):
        """Changes the file, and returns the report once the change is in force."""
        change_configuration(self.file, **overrides)
        return self.admin.api("POST", "reload")

    def records(self, count):
        """Waits for exactly that many task records, and returns them in the order in which the tasks started."""
        wait_until(lambda: len(self._logged()) >= count, f"{count} task records")
        records = self._logged()
        assert len(records) == count, records
        return records

    def record(self):
        return self.records(1)[0]

    def final_records(self):
        """Stops the gateway and returns all its records. For use where their number isn't known."""
        self.stop()
        return self._logged()

    def record_of(self, response):
        wanted = response.headers["sallyport-id"]
        (record,) = wait_until(lambda: [each for each in self._logged() if each["id"] == wanted], f"record {wanted}")
        return record

    def wait_for_pending_reads(self):
        """Returns once every worker has read what was sent to it before the call."""
        # A scrape runs on each worker's loop. The first may run in the same iteration as the read, and ahead of it.
        for _ in range(2):
            assert self.admin.get("/metrics").status == 200

    def terminate(self):
        self.process.signal(signal.SIGTERM)

    def kill(self):
        self._exit_status = -signal.SIGKILL
        self.process.signal(signal.SIGKILL)
        self.process.wait_for_exit()

    def stop(self):
        self.terminate()
        assert self.process.wait_for_exit() == self._exit_status

    def _logged(self):
        *whole_lines, _ = self.log.read_bytes().split(b"\n")
        # Each worker writes its own batches, so the order of the lines depends on which worker had a connection.
        return sorted(map(json.loads, whole_lines), key=lambda record: record["taskInterval"]["start"])


def _port_of(address):
    return int(address.rpartition(":")[2])
