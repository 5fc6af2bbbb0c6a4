"""Payloads, and writers that run in the background."""

import contextlib
import random
import subprocess
import threading
import time

from harness.streams import GiB, KiB


def random_bytes(size):
    """Returns reproducible random bytes, in which any loss, repeat or swap shows."""
    return random.Random(size).randbytes(size)


FLOOD_PIECE = random_bytes(64 * KiB)


class BackgroundWriter:
    """A thread that sends `pieces`, and then finishes the stream or calls `then`."""

    def __init__(self, stream, pieces, then=None):
        self.sent = 0
        threading.Thread(target=self._send, args=(stream, pieces, then or stream.finish), daemon=True).start()

    def wait_until_stalled(self):
        """Waits until sending stalls, and returns the bytes sent.

        A busy machine can only make that number smaller, so assert upper bounds on it.
        """
        earlier = None
        while self.sent != earlier:
            earlier = self.sent
            time.sleep(0.2)
        return earlier

    def _send(self, stream, pieces, then):
        with contextlib.suppress(OSError):
            for piece in pieces:
                stream.send(piece)
                self.sent += len(piece)
            then()


def flood(stream):
    """Starts sending a GiB in the background, and returns the writer."""
    return BackgroundWriter(stream, [FLOOD_PIECE] * (GiB // len(FLOOD_PIECE)))


def fill_until_unread(stream):
    """Sends until the other end stops reading, and no more, so that a close still reaches that end."""
    ports = [f"sport = :{stream.socket.getpeername()[1]}", f"dport = :{stream.socket.getsockname()[1]}"]

    def is_unread():
        return subprocess.check_output(["ss", "--no-header", "-tn", *ports]).split()[1] != b"0"

    while not is_unread():
        stream.send(bytes(32 * KiB))
        if is_unread():
            time.sleep(0.3)
