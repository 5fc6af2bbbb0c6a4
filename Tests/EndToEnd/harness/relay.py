"""A slow link on loopback."""

import contextlib
import queue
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
                in_flight.put((time.monotonic() + self._delay, data))
        in_flight.put(None)

    def _deliver(self, in_flight, destination):
        with contextlib.suppress(OSError):
            for due, data in iter(in_flight.get, None):
                time.sleep(max(0, due - time.monotonic()))
                destination.send(data)
            destination.finish()


def _in_background(function, *arguments):
    threading.Thread(target=function, args=arguments, daemon=True).start()
