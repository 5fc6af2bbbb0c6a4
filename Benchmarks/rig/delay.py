"""Simulated latency: a relay that holds every byte for half a round trip in each direction."""

import select
import socket
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from rig.process import LOOPBACK, WAIT_TIMEOUT


@contextmanager
def delayed(port: int, round_trip: float) -> Iterator[int]:
    """Yields a port that relays one connection to `port`."""
    with socket.create_server((LOOPBACK, 0)) as listener:
        listener.settimeout(WAIT_TIMEOUT)
        relay = threading.Thread(target=_relay, args=(listener, port, round_trip / 2), daemon=True)
        relay.start()
        yield listener.getsockname()[1]
        relay.join(WAIT_TIMEOUT)


def _relay(listener: socket.socket, port: int, delay: float) -> None:
    # A failure here reaches the client as a closed connection.
    with suppress(OSError), listener.accept()[0] as near, socket.create_connection((LOOPBACK, port)) as far:
        opposite = {near: far, far: near}
        for end in opposite:
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        held: deque[tuple[float, socket.socket, bytes]] = deque()
        while True:
            wait = max(0, held[0][0] - time.monotonic()) if held else None
            for end in select.select(list(opposite), [], [], wait)[0]:
                if not (data := end.recv(1 << 20)):
                    return
                held.append((time.monotonic() + delay, opposite[end], data))
            while held and held[0][0] <= time.monotonic():
                _, end, data = held.popleft()
                end.sendall(data)
