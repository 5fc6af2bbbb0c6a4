"""The client library, scripted through the program in Tests/Driver.

Each of that program's commands is a method here. `session.data(url=...)` waits for its result, and
`session.start("data", url=...)` gives a `Call` to wait for later.
"""

import base64
import collections
import concurrent.futures
import contextlib
import functools
import itertools
import json
import queue
import subprocess
import threading
from pathlib import Path

import pytest

from harness.devices import APP, issue_key
from harness.processes import ENVIRONMENT, SALLYPORT
from harness.waiting import WAIT_TIMEOUT

DRIVER = SALLYPORT.with_name("ClientDriver")
PASSWORD = "correct horse battery"


class ClientError(Exception):
    """An error from the client library. For a Swift error of another type, `code` is that type's name."""

    def __init__(self, error):
        super().__init__(f"{error['code']}: {error['description']}")
        self.code = error["code"]
        self.description = error["description"]
        self.gateway_id = error.get("gatewayID")
        self.gateway_status = error.get("gatewayStatus")


@contextlib.contextmanager
def raises_client_error(code, text=""):
    """Checks that the block raises a ClientError with that code, and with `text` in its description."""
    with pytest.raises(ClientError) as caught:
        yield caught
    assert (caught.value.code, text in caught.value.description) == (code, True), caught.value


class Call:
    """A command that has been sent to the driver, and its future result."""

    def __init__(self, driver, number):
        self._driver = driver
        self._number = number
        self._future = concurrent.futures.Future()

    @property
    def is_done(self):
        return self._future.done()

    def result(self, timeout=WAIT_TIMEOUT):
        return self._future.result(timeout)

    def cancel(self):
        """Cancels the Swift task that runs the command."""
        self._driver.call("cancel", call=self._number)


class RemoteObject:
    """A handle to an object in the driver process. Its commands carry its number as `target`."""

    def __init__(self, driver, number):
        self.driver = driver
        self.number = number

    def start(self, command, /, **arguments):
        return self.driver.start(command, target=self.number, **arguments)

    def call(self, command, /, **arguments):
        return self.start(command, **arguments).result()

    def make(self, command, /, **arguments):
        """Runs a command whose result is another object, and returns a handle to that."""
        return RemoteObject(self.driver, self.call(command, **arguments))

    def __getattr__(self, command):
        if command.startswith("_"):
            raise AttributeError(command)
        return functools.partial(self.call, command)


class Driver:
    """A running driver process. Its test fails if it crashes or doesn't exit cleanly."""

    def __init__(self, lab, environment=None, binary=DRIVER):
        self.lab = lab
        self._numbers = itertools.count(1)
        self._calls = {}
        self._events = collections.defaultdict(queue.SimpleQueue)
        self._lock = threading.Lock()
        self._exit_status = 0
        self._process = subprocess.Popen(
            [binary], stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=ENVIRONMENT | (environment or {})
        )
        threading.Thread(target=self._read, daemon=True).start()
        lab.own(self)

    def start(self, command, /, **arguments):
        with self._lock:
            number = next(self._numbers)
            call = Call(self, number)
            self._calls[number] = call
        line = json.dumps({**arguments, "id": number, "do": command}, default=_encode)
        self._process.stdin.write(line.encode() + b"\n")
        self._process.stdin.flush()
        return call

    def call(self, command, /, **arguments):
        return self.start(command, **arguments).result()

    def make(self, command, /, **arguments):
        return RemoteObject(self, self.call(command, **arguments))

    def event(self, name):
        """Waits for the next event of that name."""
        return self._queue(name).get(timeout=WAIT_TIMEOUT)["value"]

    def has_event(self, name):
        return not self._queue(name).empty()

    def question(self, name):
        """Waits for a handler to be called. Returns its argument, and a function that makes the handler return."""
        event = self._queue(name).get(timeout=WAIT_TIMEOUT)
        return event["value"], lambda reply: self.call("reply", question=event["question"], value=reply)

    def address_of(self, gateway, **changes):
        return {"urls": [f"https://localhost:{gateway.port}"], "trust": self._pem("gateway-ca")} | changes

    def activate(self, gateway, /, user="erin", groups=("staff",), **changes):
        """Activates a device and returns it unlocked, with its store's folder as `store`."""
        arguments = {
            "store": self.lab.new_folder("device") / "store",
            "password": PASSWORD,
            "gateway": self.address_of(gateway),
            "user": user,
            "app": APP,
            "appVersion": "1.0",
        } | changes
        if "accessKey" not in arguments:
            arguments["accessKey"] = issue_key(gateway, user, groups)["accessKey"]
        device = self.make("activate", **arguments)
        device.store = arguments["store"]
        return device

    def open_device(self, store, password=PASSWORD, **options):
        """Opens the device in an existing store. It stays locked if `password` is None."""
        device = self.make("openDevice", store=store, **options)
        device.store = store
        if password is not None:
            device.unlock(password=password)
        return device

    def session(self, through, certificate="alice", token=None, **configuration):
        """Returns a session that trusts the lab's CA. `through` is a device, a gateway or its `address_of`."""
        configuration = {"trust": self._pem("intranet-ca")} | configuration
        if isinstance(through, RemoteObject):
            return self.make("session", device=through, configuration=configuration)
        return self.make(
            "session",
            gateway=through if isinstance(through, dict) else self.address_of(through),
            token=token,
            certificate=self._pem(certificate),
            key=Path(self.lab.pki.key(certificate)).read_text(),
            configuration=configuration,
        )

    @property
    def id(self):
        return self._process.pid

    @property
    def peak_memory(self):
        return int(Path(f"/proc/{self.id}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024

    def kill(self):
        self._exit_status = -9
        self._process.kill()
        self.close()

    def close(self):
        with contextlib.suppress(BrokenPipeError):
            self._process.stdin.close()
        try:
            assert self._process.wait(WAIT_TIMEOUT) == self._exit_status
        finally:
            self._process.kill()

    def _pem(self, name):
        return Path(self.lab.pki.certificate(name)).read_text()

    def _queue(self, name):
        with self._lock:
            return self._events[name]

    def _read(self):
        with self._process.stdout as lines:
            for line in lines:
                message = json.loads(line, object_hook=_decode)
                if "event" in message:
                    self._queue(message["event"]).put(message)
                elif "error" in message:
                    self._calls.pop(message["id"])._future.set_exception(ClientError(message["error"]))
                else:
                    self._calls.pop(message["id"])._future.set_result(message["result"])
        for call in list(self._calls.values()):
            call._future.set_exception(EOFError("the driver has ended"))


def _encode(value):
    if isinstance(value, bytes):
        return {"base64": base64.b64encode(value).decode()}
    return value.number if isinstance(value, RemoteObject) else value.__fspath__()


def _decode(members):
    return base64.b64decode(members["base64"]) if members.keys() == {"base64"} else members
