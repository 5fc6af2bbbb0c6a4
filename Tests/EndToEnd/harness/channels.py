"""Both ends of a push channel, as they look on the wire."""

import base64
import contextlib
import http.client
import json
from typing import NamedTuple

from harness.devices import call, registry_gateway
from harness.messages import Headers, Response
from harness.waiting import WAIT_TIMEOUT

OK = "100 OK"
INVALID_TOKEN = "402 Invalid Token"


def channel_gateway(lab, backend=None, **overrides):
    """Starts a gateway with a registry and a backend listener, whose address is the attribute `backend`."""
    settings = {"listen": f"127.0.0.1:{lab.reserve_port()}"} | (backend or {})
    gateway = registry_gateway(lab, backend=settings, **overrides)
    gateway.backend = settings["listen"]
    return gateway


def restart(gateway, **overrides):
    """Starts a gateway at the addresses of one that has exited, so that clients and servers find it."""
    admin = {"listen": f"127.0.0.1:{gateway.admin.port}"}
    return channel_gateway(gateway.lab, {"listen": gateway.backend}, listen=gateway.address, admin=admin, **overrides)


def result_code(response):
    """Returns the result code of a call to the backend listener, or the HTTP status of a refusal."""
    return response.headers["x-good-gnp-code"] if response.status == 200 else response.status


class Sender:
    """An application server that sends to the channel with `token`."""

    def __init__(self, host, token):
        self.host = host
        self.token = token

    def connect(self):
        return contextlib.closing(http.client.HTTPConnection(self.host, timeout=WAIT_TIMEOUT))

    def request(self, verb, method, body=None, headers=None, path="/GNP1.0", on=None):
        with contextlib.nullcontext(on) if on else self.connect() as connection:
            connection.request(
                verb, f"{path}?method={method}", body, {"X-Good-GNP-Token": self.token} | (headers or {})
            )
            response = connection.getresponse()
            return Response(response.status, Headers(response.getheaders()), response.reason, response.read())

    def notify(self, payload=b"", **options):
        return result_code(self.request("POST", "notify", payload, **options))

    def send(self, *payloads):
        with self.connect() as connection:
            assert [self.notify(payload, on=connection) for payload in payloads] == [OK] * len(payloads)

    def check(self, ping=None):
        return result_code(self.request("GET", "checkToken", headers=ping and {"Sallyport-Ping-URL": ping}))

    def close(self):
        return result_code(self.request("POST", "close"))


class Channel(Sender):
    """A push channel that `device` has opened. It makes the calls of both the device and the server."""

    def __init__(self, device, **opening):
        response = device.call("POST", "push/channels", opening or None)
        assert response.status == 200, response
        super().__init__(**json.loads(response.body))
        self.device = device
        self.path = f"push/channels/{self.token}"

    def events(self, after=None, client=None):
        headers = [] if after is None else [("last-event-id", str(after))]
        return Events(call(client or self.device.client(), "GET", f"{self.path}/events", headers=headers))

    def acknowledge(self, message_id):
        """Acknowledges the messages up to that id, and returns how many were freed."""
        response = self.device.call("POST", f"{self.path}/ack", {"id": message_id})
        assert response.status == 200, response
        return json.loads(response.body)["freed"]


class Event(NamedTuple):
    """One server-sent event."""

    name: str
    data: str
    id: int | None = None


class Events:
    """A reader of a channel's event stream."""

    def __init__(self, stream):
        response = stream.read_response()
        assert (response.status, response.headers["content-type"]) == (200, "text/event-stream"), response
        self.stream = stream

    def next(self):
        headers = dict(line.split(": ", 1) for line in self.stream.read_through(b"\n\n")[:-2].decode().split("\n"))
        return Event(headers["event"], headers["data"], int(headers["id"]) if "id" in headers else None)

    def message(self):
        """Returns the id and payload of the next event, which must be a message."""
        event = self.next()
        assert event.name == "message", event
        return event.id, base64.b64decode(event.data, validate=True)

    def payloads(self, count):
        return [self.message()[1] for _ in range(count)]

    def expect_last(self, *events):
        assert tuple(self.next() for _ in events) == events
        assert self.stream.read_to_end() == b""


def list_channels(gateway, query=""):
    return gateway.admin.api("GET", f"channels{query}")["channels"]


def numbered_payloads(count, size=0):
    return [str(number).encode().ljust(size) for number in range(count)]
