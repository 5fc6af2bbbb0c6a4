"""Both ends of push channels. They work on bare sockets, since an HTTP library costs more than the gateway does."""

import binascii
import json
import socket
import ssl
from contextlib import closing

from clients.http2 import Http2Client
from clients.tls import dial
from results import BenchmarkError
from rig.gateway import Gateway
from rig.lab import Lab
from rig.process import LOOPBACK, WAIT_TIMEOUT
from rig.proxy import ProxyMode, Upstream

CHANNELS = "/.well-known/sallyport/push/channels"
NOTIFY = b"POST /GNP1.0?method=notify HTTP/1.1\r\nHost: gateway\r\nX-Good-GNP-Token: %s\r\nContent-Length: %d\r\n\r\n"
PAYLOAD_SIZE = 256
OPENED_AT_ONCE = 100


def payload(token: str, number: int) -> bytes:
    """Returns the payload of a channel's message with this id, so that a reader can check it."""
    return (b"%s %d" % (token.encode(), number)).ljust(PAYLOAD_SIZE)


def event(token: str, number: int) -> bytes:
    data = binascii.b2a_base64(payload(token, number))
    return b"event: message\nid: %d\ndata: %s\n" % (number, data)


def device(lab: Lab, gateway: Gateway) -> closing[Http2Client]:
    itself = Upstream(ProxyMode.TO_HTTP2, gateway.port, "localhost")
    return closing(Http2Client(gateway.port, lab.tls(certificate=True), itself))


def open_channels(lab: Lab, gateway: Gateway, count: int) -> list[str]:
    tokens: list[str] = []
    with device(lab, gateway) as client:
        while missing := min(count - len(tokens), OPENED_AT_ONCE):
            calls = [client.request("POST", CHANNELS) for _ in range(missing)]
            client.wait_for_all(calls, lambda call: call.ended)
            tokens += [json.loads(call.body)["token"] for call in calls]
    return tokens


class Sender:
    """An application server's connection, with one message under way at a time."""

    def __init__(self, gateway: Gateway) -> None:
        self.socket = socket.create_connection((LOOPBACK, gateway.backend_port), WAIT_TIMEOUT)
        self._answer = b""

    def close(self) -> None:
        self.socket.close()

    def post(self, token: str, number: int) -> None:
        self.socket.sendall(NOTIFY % (token.encode(), PAYLOAD_SIZE) + payload(token, number))

    def read(self) -> bool:
        """Reads from the socket, and returns whether the response is complete."""
        self._answer += (data := self.socket.recv(4096))
        if data and b"\r\n\r\n" not in self._answer:
            return False
        answer = self._answer
        self._answer = b""
        if b"\r\nX-Good-GNP-Code: 100 OK\r\n" not in answer:
            raise BenchmarkError(f"wrong response to a notification: {answer[:200]!r}")
        return True


class Reader:
    """A device's own HTTP/1.1 connection, with the event stream of one channel."""

    def __init__(self, gateway: Gateway, context: ssl.SSLContext, token: str) -> None:
        self.socket = dial(gateway.port, context)
        self.socket.sendall(f"GET {CHANNELS}/{token}/events HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
        head, _, self._chunks = self.socket.recv(1 << 16).partition(b"\r\n\r\n")
        if not head.startswith(b"HTTP/1.1 200"):
            raise BenchmarkError(f"wrong response for an event stream: {head[:200]!r}")
        self.received = 0
        self._token = token
        self._events = b""
        self._take(b"")

    def close(self) -> None:
        self.socket.close()

    def read(self) -> int:
        """Reads from the socket, and returns how many messages came. Each must be the next, byte for byte."""
        if not (data := self.socket.recv(1 << 16)):
            raise BenchmarkError("wrong response: an event stream ended")
        return self._take(data)

    def _take(self, data: bytes) -> int:
        self._chunks += data
        while (start := self._chunks.find(b"\r\n") + 2) > 1:
            if (end := start + int(self._chunks[:start], 16)) + 2 > len(self._chunks):
                break
            self._events = self._events + self._chunks[start:end]
            self._chunks = self._chunks[end + 2 :]
        *events, self._events = self._events.split(b"\n\n")
        for text in events:
            self.received += 1
            if text + b"\n\n" != event(self._token, self.received):
                raise BenchmarkError(f"wrong response: {text[:60]!r} came for message {self.received}")
        return len(events)
