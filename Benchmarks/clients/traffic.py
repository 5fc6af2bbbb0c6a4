"""Messages to push channels, as fast as they are taken or on a schedule."""

import select
import socket
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial

from clients.channels import Reader, Sender, open_channels
from results import BenchmarkError
from rig.gateway import Gateway
from rig.lab import Lab
from rig.process import PATIENCE


class Lane:
    """One channel with its sender, and when each message was due that its device lacks."""

    def __init__(self, token: str, sender: Sender) -> None:
        self.token, self.sender = token, sender
        self.offered = self.accepted = 0
        self.undelivered: deque[float] = deque()

    def offer(self) -> None:
        self.offered += 1
        if self.offered == self.accepted + 1:
            self.sender.post(self.token, self.offered)

    def hear(self) -> None:
        if self.sender.read():
            self.accepted += 1
            if self.accepted < self.offered:
                self.sender.post(self.token, self.accepted + 1)


class Traffic:
    """Messages to fresh channels, each of which has a sender of its own."""

    def __init__(self, lab: Lab, gateway: Gateway, count: int, stack: ExitStack) -> None:
        self._lab, self._gateway, self._stack = lab, gateway, stack
        self._poller = stack.enter_context(select.epoll())
        self._handlers: dict[int, Callable[[], None]] = {}
        self._delays: list[float] = []
        tokens = open_channels(lab, gateway, count)
        self._lanes = [Lane(token, stack.enter_context(closing(Sender(gateway)))) for token in tokens]

    def flood(self, seconds: float) -> int:
        """Each sender posts again as soon as it has its answer. Says how many messages were accepted."""
        deadline, before = time.monotonic() + seconds, sum(lane.accepted for lane in self._lanes)

        def post_again(lane: Lane) -> None:
            lane.hear()
            if lane.accepted == lane.offered and time.monotonic() < deadline:
                lane.offer()

        for lane in self._lanes:
            self._watch(lane.sender.socket, partial(post_again, lane))
            lane.offer()
        while time.monotonic() < deadline or any(lane.accepted < lane.offered for lane in self._lanes):
            self._await_news()
        return sum(lane.accepted for lane in self._lanes) - before

    def check_queues(self) -> None:
        """All that was accepted must arrive."""
        context = self._lab.tls(certificate=True)
        for lane in self._lanes:
            with closing(Reader(self._gateway, context, lane.token)) as reader:
                while reader.received < lane.accepted:
                    reader.read()

    def connect_devices(self) -> None:
        context = self._lab.tls(certificate=True)
        for lane in self._lanes:
            reader = self._stack.enter_context(closing(Reader(self._gateway, context, lane.token)))
            self._watch(reader.socket, partial(self._deliver, lane, reader))
            self._watch(lane.sender.socket, lane.hear)

    def pace(self, rate: float, is_over: Callable[[], bool]) -> list[float]:
        """Posts to the connected devices in turn, on a schedule that late answers don't put off.

        Gives the seconds from when each message was due until its device had it.
        """
        self._delays = []
        start, posted = time.monotonic(), 0
        while not is_over():
            while (due := start + posted / rate) <= (now := time.monotonic()):
                lane = self._lanes[posted % len(self._lanes)]
                lane.undelivered.append(due)
                lane.offer()
                posted += 1
            self._handle(self._poller.poll(max(0, due - now)))
        while len(self._delays) < posted:
            self._await_news()
        return self._delays

    def _deliver(self, lane: Lane, reader: Reader) -> None:
        count, now = reader.read(), time.monotonic()
        self._delays += [now - lane.undelivered.popleft() for _ in range(count)]

    def _watch(self, connection: socket.socket, handler: Callable[[], None]) -> None:
        if connection.fileno() not in self._handlers:
            self._poller.register(connection, select.EPOLLIN)
        self._handlers[connection.fileno()] = handler

    def _await_news(self) -> None:
        if not (ready := self._poller.poll(PATIENCE)):
            raise BenchmarkError("a message was not answered, or did not arrive")
        self._handle(ready)

    def _handle(self, ready: list[tuple[int, int]]) -> None:
        for descriptor, _ in ready:
            self._handlers[descriptor]()


@contextmanager
def open_traffic(lab: Lab, gateway: Gateway, channels: int) -> Iterator[Traffic]:
    with ExitStack() as stack:
        yield Traffic(lab, gateway, channels, stack)
