"""An HTTP/2 client for what h2load can't do: pushes, tunnels and client certificates."""

import ssl
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.settings import SettingCodes

from clients.tls import dial
from results import BenchmarkError
from rig.proxy import Upstream

WINDOW = 6 << 20


@dataclass
class Http2Stream:
    id: int
    status: bytes | None = None
    body: bytes = b""
    ended: bool = False


class Http2Client:
    def __init__(
        self,
        port: int,
        context: ssl.SSLContext,
        upstream: Upstream,
        token: str | None = None,
        server_name: str | None = None,
    ) -> None:
        self._credential = [("proxy-authorization", f"Bearer {token}")] if token else []
        context.set_alpn_protocols(["h2"])
        self.pushed: dict[str, Http2Stream] = {}
        self._socket = dial(port, context, server_name=server_name)
        self._upstream = upstream
        self._streams: dict[int, Http2Stream] = {}
        self._h2 = H2Connection(H2Configuration(validate_outbound_headers=False))
        self._h2.initiate_connection()
        self._h2.update_settings({SettingCodes.INITIAL_WINDOW_SIZE: WINDOW})
        self._h2.increment_flow_control_window(WINDOW)

    def close(self) -> None:
        self._socket.close()

    def get(self, path: str) -> Http2Stream:
        return self.request("GET", path)

    def request(self, method: str, path: str) -> Http2Stream:
        return self._open({":method": method, ":scheme": self._upstream.scheme, ":path": path}, end=True)

    def connect(self) -> Http2Stream:
        return self._open({":method": "CONNECT"}, end=False)

    def connect_udp(self) -> Http2Stream:
        path = f"/.well-known/masque/udp/{self._upstream.host}/{self._upstream.port}/"
        target = {":method": "CONNECT", ":protocol": "connect-udp", ":scheme": "https", ":path": path}
        return self._open(target, end=False, fields=[("capsule-protocol", "?1")])

    def send(self, stream: Http2Stream, data: bytes, *, end: bool = False) -> None:
        self._h2.send_data(stream.id, data, end_stream=end)

    def wait_for_all(self, streams: list[Http2Stream], condition: Callable[[Http2Stream], object]) -> None:
        while not all(map(condition, streams)):
            self.exchange()

    def flush(self) -> None:
        if queued := self._h2.data_to_send():
            self._socket.sendall(queued)

    def exchange(self) -> None:
        """Sends what is queued, and takes in what arrives next."""
        self.flush()
        if not (data := self._socket.recv(1 << 16)):
            raise BenchmarkError("the proxy closed an HTTP/2 connection")
        for event in self._h2.receive_data(data):
            self._handle(event)

    def _open(self, headers: dict[str, str], *, end: bool, fields: Sequence[tuple[str, str]] = ()) -> Http2Stream:
        stream = self._track(self._h2.get_next_available_stream_id())
        block = [*headers.items(), (":authority", self._upstream.authority), *self._credential, *fields]
        self._h2.send_headers(stream.id, block, end_stream=end)
        return stream

    def _track(self, stream_id: int) -> Http2Stream:
        return self._streams.setdefault(stream_id, Http2Stream(stream_id))

    def _handle(self, event: events.Event) -> None:
        match event:
            case events.PushedStreamReceived(pushed_stream_id=int(stream_id), headers=list(headers)):
                self.pushed[dict(headers)[b":path"].decode()] = self._track(stream_id)
            case events.ResponseReceived():
                status = dict(event.headers)[b":status"]
                self._streams[event.stream_id].status = status
                if status != b"200":
                    raise BenchmarkError(f"wrong response: status {status.decode()}")
            case events.DataReceived():
                self._streams[event.stream_id].body += event.data
                self._h2.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
            case events.StreamEnded():
                self._streams.pop(event.stream_id).ended = True
            case events.StreamReset() | events.ConnectionTerminated():
                raise BenchmarkError(f"wrong response: {event}")
