"""Links on loopback that are slow, that go silent, or that record what they carry."""

import contextlib
import copy
import queue
import socket
import threading
import time

from harness.scripted import Listener
from harness.streams import SocketStream


class DelayingRelay:
    """A relay of one connection from `port` to `target_port`. It adds latency and doesn't limit bandwidth."""

    def __init__(self, lab, target_port, round_trip):
        self._delay = round_trip / 2
        self._listener = Listener(lab)
        self._far = lab.own(SocketStream.dial(target_port))
        self.port = self._listener.port
        _in_background(self._join)

    def _join(self):
        near = self._listener.accept()
        for source, destination in ((near, self._far), (self._far, near)):
            in_flight = queue.SimpleQueue()
            _in_background(self._take, source, in_flight)
            _in_background(self._deliver, in_flight, destination)

    def _take(self, source, in_flight):
        with contextlib.suppress(OSError):
            while data := source.receive():
                self._took(source, data)
                in_flight.put((time.monotonic() + self._delay, data))
        in_flight.put(None)

    def _took(self, source, data):
        """Is told of each piece before it is passed on."""

    def _deliver(self, in_flight, destination):
        with contextlib.suppress(OSError):
            for due, data in iter(in_flight.get, None):
                time.sleep(max(0, due - time.monotonic()))
                destination.send(data)
            destination.finish()


class RecordingRelay(DelayingRelay):
    """A relay of one connection, which keeps in `answered` what the target has sent."""

    def __init__(self, lab, target_port):
        self.answered = bytearray()
        super().__init__(lab, target_port, round_trip=0)

    def _took(self, source, data):
        if source is self._far:
            self.answered += data


class FailingRelay:
    """A relay of any number of connections to a gateway, which can stop forwarding without closing anything.

    `gateway` stands for that gateway at the relay's address. `upload_rate` is in bytes a second, for each connection.
    """

    def __init__(self, gateway, upload_rate=None):
        self._lab = gateway.lab
        self._target_port = gateway.port
        self._upload_rate = upload_rate
        self._server = socket.create_server(("127.0.0.1", self._lab.reserve_port()))
        self._sockets = [self._server]
        self._silenced_count = 0
        self.connection_count = 0
        self.uploaded_count = 0
        self.is_forwarding = threading.Event()
        self.is_forwarding.set()
        self.gateway = copy.copy(gateway)
        self.gateway.port = self._server.getsockname()[1]
        self.gateway.address = f"127.0.0.1:{self.gateway.port}"
        self._lab.own(self)
        _in_background(self._accept)

    def forget_connections(self):
        """Drops all that the present connections carry from now on, as a change of network does. New ones work."""
        self._silenced_count = self.connection_count

    def redirect(self, to):
        """Makes new connections go to another gateway, as a load balancer does."""
        self._target_port = to.port

    def close(self):
        self.is_forwarding.set()
        for each in self._sockets:
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                near, _ = self._server.accept()
                far = socket.create_connection(("127.0.0.1", self._target_port))
                self._sockets += [near, far]
                self.connection_count += 1
                _in_background(self._forward, self.connection_count, near, far, self._upload_rate)
                _in_background(self._forward, self.connection_count, far, near, None)

    def _forward(self, number, source, destination, rate):
        with contextlib.suppress(OSError):
            while True:
                # A peer that dies with unread bytes resets its connection, which must end the other side too.
                data = b""
                with contextlib.suppress(ConnectionResetError):
                    data = source.recv(4096)
                self.is_forwarding.wait()
                if number <= self._silenced_count:
                    return
                if not data:
                    destination.shutdown(socket.SHUT_WR)
                    return
                destination.sendall(data)
                if rate:
                    self.uploaded_count += len(data)
                    time.sleep(len(data) / rate)


def _in_background(function, *arguments):
    threading.Thread(target=function, args=arguments, daemon=True).start()
