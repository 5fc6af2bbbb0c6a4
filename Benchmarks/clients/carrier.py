"""A relay that carries each connection of a client to the gateway, since wrk and h2load can't open a tunnel.

It is one thread on the load's core. Each read becomes one write and nothing is held back, so what a client sends
together arrives together.
"""

import select
import socket
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from threading import Event

from clients.links import Link
from results import BenchmarkError
from rig.process import LOOPBACK

# The most that fits in one TLS record, and in one HTTP/2 frame.
CLIENT_READ_SIZE = 1 << 14
STOP_CHECK_SECONDS = 0.05


@contextmanager
def carried(open_link: Callable[[], Link]) -> Iterator[int]:
    """Yields a port. Each connection to it gets a link of its own."""
    stop = Event()
    with socket.create_server((LOOPBACK, 0), backlog=1024) as listener, ThreadPoolExecutor(1) as pool:
        running = pool.submit(_Carrier(listener, open_link).run, stop)
        try:
            yield listener.getsockname()[1]
        finally:
            stop.set()
            # A client only sees that its connection broke. If a link could not be opened, this says why.
            if error := running.exception():
                raise BenchmarkError(f"the carrier failed: {error}") from error


class _Carrier:
    def __init__(self, listener: socket.socket, open_link: Callable[[], Link]) -> None:
        self._listener = listener
        self._open_link = open_link
        self._poller = select.epoll()
        self._handlers: dict[int, Callable[[], None]] = {}
        self._sockets = {listener}

    def run(self, stop: Event) -> None:
        self._poller.register(self._listener, select.EPOLLIN)
        try:
            while not stop.is_set():
                ready = [descriptor for descriptor, _ in self._poller.poll(STOP_CHECK_SECONDS)]
                for descriptor in ready:
                    if handler := self._handlers.get(descriptor):
                        handler()
                # This comes last, since a new socket may get the number of one that has just been closed.
                if self._listener.fileno() in ready:
                    self._accept()
        finally:
            self._poller.close()
            for end in self._sockets:
                end.close()

    def _accept(self) -> None:
        client, _ = self._listener.accept()
        self._sockets.add(client)
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        link = self._open_link()
        self._sockets.add(link.socket)
        for end, move in (client, _to_gateway), (link.socket, _to_client):
            self._handlers[end.fileno()] = partial(self._relay, move, client, link)
            self._poller.register(end, select.EPOLLIN)

    def _relay(self, move: Callable[[socket.socket, Link], None], client: socket.socket, link: Link) -> None:
        try:
            move(client, link)
        except (EOFError, ConnectionError):
            for end in client, link.socket:
                del self._handlers[end.fileno()]
                self._sockets.remove(end)
                self._poller.unregister(end)
                end.close()


def _to_gateway(client: socket.socket, link: Link) -> None:
    if not (data := client.recv(CLIENT_READ_SIZE)):
        raise EOFError
    link.send(data)


def _to_client(client: socket.socket, link: Link) -> None:
    if data := link.receive():
        client.sendall(data)
