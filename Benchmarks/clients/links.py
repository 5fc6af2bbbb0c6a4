"""The ways in which a device's bytes reach the gateway: on a TLS connection, or in a tunnel on one."""

import ssl
from contextlib import suppress

from h2 import events
from h2.connection import H2Connection
from h2.settings import SettingCodes

from clients.http2 import WINDOW
from clients.tls import PROXY_NAME, connect
from results import BenchmarkError

READ_SIZE = 1 << 16


class Link:
    """A TLS connection. Its TLS works on memory, so that one read takes in all the records that have arrived."""

    def __init__(self, port: int, context: ssl.SSLContext, protocol: str) -> None:
        context.set_alpn_protocols([protocol])
        self.socket = connect(port)
        self._incoming = ssl.MemoryBIO()
        self._outgoing = ssl.MemoryBIO()
        self._tls = context.wrap_bio(self._incoming, self._outgoing, server_hostname=PROXY_NAME)
        while not self._has_shaken_hands():
            self._fill()

    def send(self, data: bytes) -> None:
        self._write(data)

    def receive(self) -> bytes:
        """Reads the socket once. The result is empty if nothing was for the client, and the end raises EOFError."""
        return self._read()

    def _has_shaken_hands(self) -> bool:
        try:
            self._tls.do_handshake()
        except ssl.SSLWantReadError:
            return False
        finally:
            self.socket.sendall(self._outgoing.read())
        return True

    def _fill(self) -> None:
        if not (data := self.socket.recv(READ_SIZE)):
            raise EOFError("the gateway closed the connection")
        self._incoming.write(data)

    def _write(self, data: bytes) -> None:
        self._tls.write(data)
        self.socket.sendall(self._outgoing.read())

    def _read(self) -> bytes:
        self._fill()
        records = []
        with suppress(ssl.SSLWantReadError):
            while self._incoming.pending and (record := self._tls.read(READ_SIZE)):
                records.append(record)
        return b"".join(records)


class Http1Tunnel(Link):
    """A tunnel that has the connection to itself."""

    def __init__(self, port: int, context: ssl.SSLContext, authority: str) -> None:
        super().__init__(port, context, "http/1.1")
        self._write(f"CONNECT {authority} HTTP/1.1\r\nHost: {authority}\r\n\r\n".encode())
        head = b""
        while b"\r\n\r\n" not in head:
            head += self._read()
        if not head.startswith(b"HTTP/1.1 200"):
            raise BenchmarkError(f"wrong response to a CONNECT: {head.splitlines()[0].decode('latin-1')}")


class Http2Tunnel(Link):
    """A tunnel that is the one stream of an HTTP/2 connection. It sends too little to wait for a window."""

    STREAM = 1

    def __init__(self, port: int, context: ssl.SSLContext, authority: str) -> None:
        super().__init__(port, context, "h2")
        self._is_open = False
        self._h2 = H2Connection()
        self._h2.config.validate_outbound_headers = False
        self._h2.initiate_connection()
        self._h2.update_settings({SettingCodes.INITIAL_WINDOW_SIZE: WINDOW})
        self._h2.increment_flow_control_window(WINDOW)
        self._h2.send_headers(self.STREAM, [(":method", "CONNECT"), (":authority", authority)])
        self._write(self._h2.data_to_send())
        while not self._is_open:
            self.receive()

    def send(self, data: bytes) -> None:
        self._h2.send_data(self.STREAM, data)
        self._write(self._h2.data_to_send())

    def receive(self) -> bytes:
        data = b"".join(map(self._payload, self._h2.receive_data(self._read())))
        if queued := self._h2.data_to_send():
            self._write(queued)
        return data

    def _payload(self, event: events.Event) -> bytes:
        match event:
            case events.DataReceived():
                self._h2.acknowledge_received_data(event.flow_controlled_length, self.STREAM)
                return event.data
            case events.ResponseReceived():
                if (status := dict(event.headers)[b":status"]) != b"200":
                    raise BenchmarkError(f"wrong response to a CONNECT: status {status.decode()}")
                self._is_open = True
            case events.StreamEnded() | events.StreamReset() | events.ConnectionTerminated():
                raise EOFError("the gateway ended the tunnel")
        return b""
