"""Thousands of devices that connect together, each from an address of its own, on one thread."""

import selectors
import socket
import ssl
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv4Address

from results import BenchmarkError
from rig.origin import SMALL_BODY, SMALL_PATH
from rig.process import LOOPBACK
from rig.proxy import Proxy

FIRST_ADDRESS = IPv4Address("127.1.0.1")
HANDSHAKE_RECORD = b"\x16"
LONGEST_WAVE = 30
# The time that a proxy gets, once all are in, to show whether it works for attempts that have given up.
AFTERMATH = 0.5


@dataclass(frozen=True)
class WaveResult:
    began_at: float
    seconds: float
    devices_in: int
    wasted_handshakes: int


class Attempt:
    """One device's try at a handshake, a tunnel and a small response. Its hello is made beforehand."""

    def __init__(self, number: int, proxy: Proxy, context: ssl.SSLContext) -> None:
        self.number = number
        self.socket = socket.socket()
        self.began_at = 0.0
        self.is_in = False
        self.has_given_up = False
        self.was_answered = False
        self._proxy = proxy
        self._input = ssl.MemoryBIO()
        self._output = ssl.MemoryBIO()
        self._tls = context.wrap_bio(self._input, self._output, server_hostname="localhost")
        self._is_secure = False
        self._received = b""
        with suppress(ssl.SSLWantReadError):
            self._tls.do_handshake()
        self._hello = self._output.read()

    def connect(self) -> None:
        self.began_at = time.monotonic()
        self.socket.setblocking(False)
        self.socket.bind((str(FIRST_ADDRESS + self.number), 0))
        self.socket.connect_ex((LOOPBACK, self._proxy.port))

    def send_hello(self) -> None:
        """Raises `BlockingIOError` while TCP is still connecting."""
        self.socket.send(self._hello)

    def give_up(self) -> None:
        """Sends a FIN, as a close does, but keeps listening for whether the proxy still does the handshake."""
        self.has_given_up = True
        with suppress(OSError):
            self.socket.shutdown(socket.SHUT_WR)

    def receive(self) -> None:
        if not (data := self.socket.recv(1 << 16)):
            raise ConnectionError
        self.was_answered |= data.startswith(HANDSHAKE_RECORD)
        if self.has_given_up:
            return
        self._input.write(data)
        with suppress(ssl.SSLWantReadError):
            if not self._is_secure:
                self._tls.do_handshake()
                self._is_secure = True
                self._tls.write(self._requests())
            while plaintext := self._tls.read(1 << 14):
                self._received += plaintext
        if self._received and not self._received.startswith(b"HTTP/1.1 200"):
            raise BenchmarkError(f"wrong response: {self._received.splitlines()[0].decode('latin-1')}")
        self.is_in = self._received.endswith(SMALL_BODY)
        if self._output.pending:
            self.socket.send(self._output.read())

    def _requests(self) -> bytes:
        authority = self._proxy.upstream.authority
        lines = [f"CONNECT {authority}"] * self._proxy.forward + [f"GET {SMALL_PATH}"]
        return "".join(f"{line} HTTP/1.1\r\nHost: {authority}\r\n\r\n" for line in lines).encode()


class Wave:
    """Devices that each try again after `patience` seconds, or after a close, until all are in. They then stay."""

    def __init__(self, proxy: Proxy, context: ssl.SSLContext, count: int, patience: float) -> None:
        self._proxy = proxy
        self._context = context
        self._patience = patience
        self._attempts = [Attempt(number, proxy, context) for number in range(count)]
        self._unstarted = deque(self._attempts)
        self._waiting: deque[Attempt] = deque()
        self._outside = count
        self._selector = selectors.DefaultSelector()

    def run(self, at_once: int) -> WaveResult:
        """Runs the wave, with at most `at_once` devices on their way in, for at most `LONGEST_WAVE` seconds."""
        start = time.monotonic()
        while self._outside and time.monotonic() - start < LONGEST_WAVE:
            while self._unstarted and self._outside - len(self._unstarted) < at_once:
                self._start(self._unstarted.popleft())
            self._handle_events()
            self._retry_overdue()
        seconds = time.monotonic() - start
        devices_in = sum(each.is_in for each in self._attempts)
        while time.monotonic() < start + seconds + AFTERMATH:
            self._handle_events()
        for attempt in self._attempts:
            attempt.socket.close()
        return WaveResult(
            start, seconds, devices_in, sum(each.was_answered and not each.is_in for each in self._attempts)
        )

    def _start(self, attempt: Attempt) -> None:
        attempt.connect()
        self._waiting.append(attempt)
        try:
            attempt.send_hello()
        except BlockingIOError:
            self._selector.register(attempt.socket, selectors.EVENT_WRITE, attempt)
        else:
            self._selector.register(attempt.socket, selectors.EVENT_READ, attempt)

    def _handle_events(self) -> None:
        for key, events in self._selector.select(0.02):
            attempt = key.data
            try:
                if events & selectors.EVENT_READ:
                    attempt.receive()
                else:
                    self._selector.modify(attempt.socket, selectors.EVENT_READ, attempt)
                    attempt.send_hello()
            except (OSError, ssl.SSLError):
                self._selector.unregister(attempt.socket)
                self._retry(attempt)
                attempt.socket.close()
            if attempt.is_in:
                self._selector.unregister(attempt.socket)
                self._outside -= 1

    def _retry_overdue(self) -> None:
        now = time.monotonic()
        while self._waiting and self._waiting[0].began_at + self._patience < now:
            self._retry(self._waiting.popleft())

    def _retry(self, attempt: Attempt) -> None:
        if attempt.is_in or attempt.has_given_up:
            return
        attempt.give_up()
        self._attempts.append(Attempt(attempt.number, self._proxy, self._context))
        self._start(self._attempts[-1])
