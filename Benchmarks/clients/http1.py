"""An HTTP/1.1 client for what wrk can't do: tunnels, client certificates and control over each connection."""

import ssl
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import cycle, islice

from clients.tls import dial
from results import BenchmarkError
from rig.origin import LARGE_PATH, LARGE_SIZE, SMALL_BODY, SMALL_PATH
from rig.proxy import Proxy, ProxyMode
from rounds import for_seconds

IN_FLIGHT = 50


class Http1Client:
    """A connection that is ready for requests. They go through a tunnel or are forwarded, by the proxy's mode."""

    def __init__(
        self, proxy: Proxy, context: ssl.SSLContext, session: ssl.SSLSession | None = None, token: str | None = None
    ) -> None:
        self._credential = f"Proxy-Authorization: Bearer {token}\r\n" if token else ""
        self.socket = dial(proxy.port, context, session, proxy.server_name)
        self._reader = self.socket.makefile("rb")
        self._proxy = proxy
        if proxy.upstream.mode is ProxyMode.TUNNEL and proxy.forward:
            self._send("CONNECT", proxy.upstream.authority)
            self._read_head()

    def close(self) -> None:
        self._reader.close()
        self.socket.close()

    def send_request(self, path: str) -> None:
        self._send("GET", path if self._proxy.upstream.mode is ProxyMode.TUNNEL else self._proxy.target(path))

    def read_small(self) -> None:
        if self._read_head() != len(SMALL_BODY) or self._reader.read(len(SMALL_BODY)) != SMALL_BODY:
            raise BenchmarkError("wrong response: the body is not the origin's")

    def fetch_small(self) -> None:
        self.send_request(SMALL_PATH)
        self.read_small()

    def fetch_large(self) -> None:
        self.send_request(LARGE_PATH)
        if self._read_head() != LARGE_SIZE:
            raise BenchmarkError("wrong response: the length is not the origin's")
        zeros = bytes(1 << 20)
        for _ in range(LARGE_SIZE // len(zeros)):
            if self._reader.read(len(zeros)) != zeros:
                raise BenchmarkError("wrong response: the body is not the origin's")

    def _send(self, method: str, target: str) -> None:
        headers = f"Host: {self._proxy.upstream.authority}\r\n{self._credential}"
        self.socket.sendall(f"{method} {target} HTTP/1.1\r\n{headers}\r\n".encode())

    def _read_head(self) -> int | None:
        """Reads the headers of a 200 response, and returns its Content-Length."""
        if not (status := self._reader.readline()).startswith(b"HTTP/1.1 200"):
            raise BenchmarkError(f"wrong response: {status.decode('latin-1').strip() or 'the connection closed'}")
        length = None
        while line := self._reader.readline().strip():
            name, _, value = line.partition(b":")
            if name.lower() == b"content-length":
                length = int(value)
        return length


@contextmanager
def warm_clients(proxy: Proxy, context: ssl.SSLContext, count: int) -> Iterator[list[Http1Client]]:
    """Yields connections that have each carried one request."""
    with ExitStack() as stack:
        clients = []
        for _ in range(count):
            clients.append(stack.enter_context(closing(Http1Client(proxy, context))))
            clients[-1].fetch_small()
        yield clients


def round_robin(clients: list[Http1Client], seconds: float) -> int:
    """Sends requests on each connection in turn, with a fixed number in flight. Returns how many it sent."""
    turns = cycle(clients)
    done = 0
    for _ in for_seconds(seconds):
        batch = list(islice(turns, IN_FLIGHT))
        for client in batch:
            client.send_request(SMALL_PATH)
        for client in batch:
            client.read_small()
        done += len(batch)
    return done
