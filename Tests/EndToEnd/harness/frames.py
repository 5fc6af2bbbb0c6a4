"""Raw HTTP/2 frames, for input that no library would send."""

import functools
import struct
from typing import NamedTuple

import hpack

DATA, HEADERS, PRIORITY, RST_STREAM, SETTINGS, PUSH_PROMISE, PING, GOAWAY, WINDOW_UPDATE, CONTINUATION = range(10)
END_STREAM = 1
ACK = 1
END_HEADERS = 4
PADDED = 8
HAS_PRIORITY = 32
PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
INITIAL_WINDOW_SIZE = 4


class Frame(NamedTuple):
    """One HTTP/2 frame. `bytes(frame)` is its wire form."""

    kind: int
    stream: int = 0
    payload: bytes = b""
    flags: int = 0

    def __bytes__(self):
        return len(self.payload).to_bytes(3) + struct.pack("!BBI", self.kind, self.flags, self.stream) + self.payload

    @property
    def error_code(self):
        return int.from_bytes(self.payload[4:8] if self.kind == GOAWAY else self.payload)


def uint32(value):
    return value.to_bytes(4)


def settings_frame(key, value):
    return Frame(SETTINGS, payload=key.to_bytes(2) + uint32(value))


def header_block(headers):
    """Returns an HPACK block that doesn't change the dynamic table, so it can be sent any number of times."""
    return _encoded(tuple(headers))


@functools.cache
def _encoded(headers):
    return hpack.Encoder().encode([(name, value, True) for name, value in headers], huffman=False)


def headers_frame(stream, headers, flags=END_STREAM):
    return Frame(HEADERS, stream, header_block(headers), END_HEADERS | flags)


def request_headers(origin, method="GET", path="/"):
    return [(":method", method), (":scheme", "http"), (":authority", origin.authority), (":path", path)]


class FramePeer:
    """One end of an HTTP/2 connection that sends and reads raw frames. It starts by exchanging SETTINGS."""

    def __init__(self, transport, is_client=True, settings=None):
        self.transport = transport
        if not is_client:
            assert transport.read(len(PREFACE)) == PREFACE
        transport.send(PREFACE * is_client + bytes(settings or Frame(SETTINGS)))
        self.next(SETTINGS)
        self.send(Frame(SETTINGS, flags=ACK))

    @classmethod
    def reading(cls, transport):
        """Returns a peer for a connection whose preface the scenario has sent itself."""
        peer = cls.__new__(cls)
        peer.transport = transport
        return peer

    def send(self, *frames):
        self.transport.send(b"".join(map(bytes, frames)))

    def next(self, *kinds):
        """Returns the next frame of one of these kinds, and skips the others."""
        while True:
            length = int.from_bytes(self.transport.read(3))
            kind, flags, stream = struct.unpack("!BBI", self.transport.read(6))
            frame = Frame(kind, stream, self.transport.read(length), flags)
            if kind in kinds:
                return frame

    def answers_ping(self):
        self.send(Frame(PING, payload=b"anybody?"))
        return self.next(PING, GOAWAY, RST_STREAM) == Frame(PING, 0, b"anybody?", ACK)
