"""Bodies that both ends derive from a request's name, so that every byte is checked as it arrives."""

import hashlib
import time

from harness.streams import KiB

MIN_SIZE = 64
PIECE = 64 * KiB
SLOW_PIECES = 8
SLOW_PAUSE = 0.04


class Body:
    """A pseudo-random body whose first line names its request.

    `on_progress` is called with each count of bytes, and may raise to stop the transfer.
    """

    def __init__(self, name, part, size):
        self._label = f"{part} of {name}"
        first_line = f"{self._label}\n".encode()
        self.content = (first_line + hashlib.shake_128(first_line).digest(size))[:size]

    def pieces(self, is_slow=False):
        step = len(self.content) // SLOW_PIECES if is_slow else PIECE
        return [self.content[start : start + step] for start in range(0, len(self.content), step)]

    def send(self, stream, is_slow, on_progress=lambda count: None, ends_stream=True):
        *pieces, last = self.pieces(is_slow)
        for piece in pieces:
            stream.send(piece)
            on_progress(len(piece))
            time.sleep(SLOW_PAUSE * is_slow)
        if ends_stream:
            stream.finish_with(last)
        else:
            stream.send(last)

    def expect(self, stream, on_progress=lambda count: None):
        """Reads and checks the body of an HTTP message. A clean end before the last byte is a fault."""
        received = 0
        while data := stream.receive():
            received = self._compare(data, received)
            on_progress(len(data))
        assert received == len(self.content), f"the {self._label} looked complete after {received} bytes"

    def expect_unframed(self, stream, on_progress=lambda count: None):
        """Reads and checks the body on a raw connection, where a killed process also causes a clean end."""
        received = 0
        while received < len(self.content):
            if not (data := stream.receive()):
                raise ConnectionAbortedError(f"the connection ended after {received} bytes")
            received = self._compare(data, received)
            on_progress(len(data))

    def _compare(self, data, start):
        is_right = self.content.startswith(data, start)
        assert is_right, f"the {self._label} is wrong in the {len(data)} bytes from {start}: {data[:MIN_SIZE]!r}"
        return start + len(data)
