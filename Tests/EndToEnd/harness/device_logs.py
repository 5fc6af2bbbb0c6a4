"""Devices that upload their activity logs, through the commands or by hand."""

import base64
import json

from harness.activated_device import ActivatedDevice
from harness.devices import Device, registry_gateway
from harness.processes import run
from harness.stores import Store
from harness.waiting import wait_until

PART = 64 << 10


def logs_gateway(lab, settings=True, **overrides):
    return registry_gateway(lab, registry={"device_logs": settings}, **overrides)


def listed_logs(gateway):
    return gateway.admin.api("GET", "logs")["logs"]


def wait_for_log(gateway, condition):
    """Waits until the newest log meets the condition, and returns it."""
    return wait_until(lambda: next(filter(condition, listed_logs(gateway)[:1]), None), "a log", interval=0.02)


def download(gateway, log):
    response = gateway.admin.request("GET", f"/api/v1/logs/{log['id']}")
    assert response.status == 200, response
    return response.body


class UploadingDevice(Device):
    """A device that claims the present library, and calls the endpoints itself."""

    def __init__(self, gateway, user="erin", **claims):
        super().__init__(gateway, user, **{"libraryVersion": "0.2.0"} | claims)

    def begin(self, name, size):
        return self.call("POST", "logs/begin", {"id": name, "size": size})

    def send(self, name, offset, data):
        return self.call("POST", "logs/part", {"id": name, "offset": offset, "data": base64.b64encode(data).decode()})

    def upload(self, name, text):
        assert received(self.begin(name, len(text))) == 0
        for offset in range(0, len(text), PART):
            received(self.send(name, offset, text[offset : offset + PART]))


def received(response):
    assert response.status == 200, response
    return json.loads(response.body)["received"]


class LoggingDevice(ActivatedDevice):
    """An activated store, with the commands for its log."""

    def __init__(self, gateway):
        super().__init__(gateway)
        (row,) = gateway.admin.api("GET", "devices")["devices"]
        self.id = row["id"]

    def run(self, *words, launcher=()):
        return run(*self.command_line(*words, launcher=launcher))

    def output(self, *words):
        result = self.run(*words)
        assert result.returncode == 0
        return result.stdout

    def fill_log(self, size):
        """Gives the log that many bytes of earlier entries, and returns them."""
        self.output("log", "show")
        text = b"".join(b"%063d\n" % number for number in range(size // 64))
        Store(self.folder).output("put", f".sallyport/log/{self.id}/previous", stdin=text)
        return text
