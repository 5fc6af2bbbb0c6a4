"""Origins that the scenario drives step by step."""

import select
import socket

from harness.http1 import Http1Exchange
from harness.http2 import Http2Connection
from harness.origins import Origin
from harness.streams import SocketStream
from harness.waiting import WAIT_TIMEOUT


class Listener(Origin):
    """A listening socket. The kernel completes each connection, so a scenario can accept it later."""

    def __init__(self, lab, address="127.0.0.1", port=0, scheme="http", backlog=1024):
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        self._lab = lab
        port = port or lab.reserve_port()
        self._socket = lab.own(socket.create_server((address, port), family=family, backlog=backlog))
        self._socket.settimeout(WAIT_TIMEOUT)
        super().__init__(port, scheme)

    @property
    def has_pending_connection(self):
        poller = select.poll()
        poller.register(self._socket, select.POLLIN)
        return bool(poller.poll(0))

    def accept(self):
        return self._lab.own(SocketStream(self._socket.accept()[0]))


class BlackHole(Listener):
    """A port that never answers a SYN. Linux drops them while the accept queue is full."""

    def __init__(self, lab, address="127.0.0.1", port=0):
        super().__init__(lab, address, port, backlog=0)
        lab.own(socket.create_connection((address, self.port), WAIT_TIMEOUT))


class Http1Origin(Listener):
    """A scripted HTTP/1.1 server."""

    protocol = "http/1.1"

    def next_exchange(self):
        """Accepts the next connection, and returns its first exchange."""
        return Http1Exchange(self.accept())


class H2cOrigin(Listener):
    """A scripted HTTP/2 server without TLS. It accepts one connection, so only one worker can reach it."""

    protocol = "h2c"
    connection = None

    def next_exchange(self):
        """Returns the next stream that the gateway opens."""
        self.connection = self.connection or self._lab.own(Http2Connection(self.accept(), is_client=False))
        return self.connection.next_exchange()


def open_tunnel(gateway, origin, protocol="h2", **options):
    """Opens a tunnel to a `Listener`, and returns the client's end and the server's."""
    return gateway.client(protocol, **options).tunnel(origin.authority), origin.accept()
