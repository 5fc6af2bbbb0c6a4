"""Origins whose every move the scenario makes itself."""

import select
import socket

from harness.http1 import Http1Exchange
from harness.http2 import Http2Connection
from harness.origins import Origin
from harness.streams import SocketStream
from harness.waiting import WAIT_TIMEOUT


class Listener(Origin):
    """The kernel completes each dial, so a scenario can accept it afterwards, on its own thread."""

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
    """Never answers a dial: Linux drops each SYN while the accept queue is full."""

    def __init__(self, lab, address="127.0.0.1", port=0):
        super().__init__(lab, address, port, backlog=0)
        lab.own(socket.create_connection((address, self.port), WAIT_TIMEOUT))


class Http1Origin(Listener):
    protocol = "http/1.1"

    def next_exchange(self):
        """The first exchange of the next connection."""
        return Http1Exchange(self.accept())


class H2cOrigin(Listener):
    protocol = "h2c"
    connection = None

    def next_exchange(self):
        """The next stream of the one connection that it accepts."""
        self.connection = self.connection or self._lab.own(Http2Connection(self.accept(), is_client=False))
        return self.connection.next_exchange()


def open_tunnel(gateway, origin, protocol="h2", **options):
    """Both ends of a tunnel to a `Listener`."""
    return gateway.client(protocol, **options).tunnel(origin.authority), origin.accept()
