"""Two-way byte streams. Sockets, TLS sessions, tunnels and message bodies share one interface."""

import contextlib
import socket
import ssl
import struct
import threading

from harness.waiting import WAIT_TIMEOUT

KiB = 1 << 10
MiB = 1 << 20
GiB = 1 << 30


class Stream:
    """The base class of byte streams. One thread may send while another receives.

    A subclass provides `send`, `finish` (a clean end of its own direction), `abort`, and `_fetch`, which gives some
    bytes, gives none at a clean end, and raises ConnectionError at any other end.
    """

    def __init__(self):
        self._unread = bytearray()

    def finish_with(self, data):
        self.send(data)
        self.finish()

    def receive(self, limit=MiB):
        if not self._unread:
            self._unread += self._fetch()
        data = bytes(self._unread[:limit])
        del self._unread[:limit]
        return data

    def read(self, count):
        while len(self._unread) < count:
            self._fetch_more()
        return self.receive(count) if count else b""

    def read_through(self, delimiter):
        while delimiter not in self._unread:
            self._fetch_more()
        return self.receive(self._unread.index(delimiter) + len(delimiter))

    def read_to_end(self):
        """Returns all remaining bytes, and raises ConnectionError unless the stream ends cleanly."""
        return b"".join(iter(self.receive, b""))

    def read_until_closed(self):
        """Returns all remaining bytes, however the stream ends."""
        received = bytearray()
        with contextlib.suppress(ConnectionError):
            while data := self.receive():
                received += data
        return bytes(received)

    def _fetch_more(self):
        if not (data := self._fetch()):
            raise ConnectionAbortedError(f"the stream ended after {bytes(self._unread[:200])!r}")
        self._unread += data


class SocketStream(Stream):
    """A stream over a TCP socket."""

    def __init__(self, connected):
        super().__init__()
        self.socket = connected
        connected.settimeout(WAIT_TIMEOUT)
        connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    @classmethod
    def dial(cls, port, source="127.0.0.1"):
        return cls(socket.create_connection(("127.0.0.1", port), WAIT_TIMEOUT, source_address=(source, 0)))

    def send(self, data):
        # Even a write of nothing fails once the peer has hung up.
        if data:
            self.socket.sendall(data)

    def finish(self):
        self.socket.shutdown(socket.SHUT_WR)

    def abort(self):
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.socket.close()

    def close(self):
        # Closing alone would not wake a thread that is blocked on the socket.
        with contextlib.suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)
        self.socket.close()

    def _fetch(self):
        return self.socket.recv(256 * KiB)


class TLSStream(Stream):
    """TLS over any stream, as a server if it has no `server_name`.

    Unlike ssl.SSLSocket, it can half-close and run inside a tunnel.
    """

    def __init__(self, transport, context, server_name, session=None):
        super().__init__()
        self.transport = transport
        self._incoming = ssl.MemoryBIO()
        self._outgoing = ssl.MemoryBIO()
        self.tls = context.wrap_bio(self._incoming, self._outgoing, server_name is None, server_name, session)
        self._lock = threading.Lock()
        self._has_ended = False
        self._handshake()

    def send(self, data):
        with self._lock:
            self.tls.write(data)
            records = self._outgoing.read()
        self.transport.send(records)

    def finish(self):
        with self._lock, contextlib.suppress(ssl.SSLWantReadError):
            self.tls.unwrap()
        self.transport.send(self._outgoing.read())
        self.transport.finish()

    def abort(self):
        self.transport.abort()

    def close(self):
        self.transport.close()

    def _handshake(self):
        while True:
            try:
                self.tls.do_handshake()
            except ssl.SSLWantReadError:
                self.transport.send(self._outgoing.read())
                self._take_records()
            else:
                return self.transport.send(self._outgoing.read())

    def _fetch(self):
        while not (plaintext := self._decrypt()) and not self._has_ended:
            self._take_records()
        return plaintext

    def _take_records(self):
        if not (records := self.transport.receive()):
            raise ConnectionAbortedError("the connection ended without close_notify")
        with self._lock:
            self._incoming.write(records)

    def _decrypt(self):
        plaintext = bytearray()
        with self._lock, contextlib.suppress(ssl.SSLWantReadError):
            with contextlib.suppress(ssl.SSLZeroReturnError):
                while data := self.tls.read(16 * KiB):
                    plaintext += data
            self._has_ended = True
        return bytes(plaintext)
