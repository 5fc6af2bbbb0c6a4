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
from rig.process import WAIT_TIMEOUT


class ChannelLoad:
    """One channel and its sender, with the due times of the messages that its device has not yet received."""

    def __init__(self, token: str, sender: Sender) -> None:
        self.token = token
        self.sender = sender
        self.enqueued = 0
        self.accepted = 0
        self.undelivered: deque[float] = deque()

    def enqueue(self) -> None:
        self.enqueued += 1
        if self.enqueued == self.accepted + 1:
            self.sender.post(self.token, self.enqueued)

    def read_response(self) -> None:
        if self.sender.read():
            self.accepted += 1
            if self.accepted < self.enqueued:
                self.sender.post(self.token, self.accepted + 1)


class Traffic:
    """A load generator for new channels, each of which has a sender of its own."""

    def __init__(self, lab: Lab, gateway: Gateway, count: int, stack: ExitStack) -> None:
        self._lab = lab
        self._gateway = gateway
        self._stack = stack
        self._poller = stack.enter_context(select.epoll())
        self._handlers: dict[int, Callable[[], None]] = {}
        self._delays: list[float] = []
        tokens = open_channels(lab, gateway, count)
        self._channels = [ChannelLoad(token, stack.enter_context(closing(Sender(gateway)))) for token in tokens]

    def flood(self, seconds: float) -> int:
        """Posts on each channel as soon as its last post is answered. Returns how many messages were accepted."""
        deadline = time.monotonic() + seconds
        before = sum(channel.accepted for channel in self._channels)

        def post_again(channel: ChannelLoad) -> None:
            channel.read_response()
            if channel.accepted == channel.enqueued and time.monotonic() < deadline:
                channel.enqueue()

        for channel in self._channels:
            self._watch(channel.sender.socket, partial(post_again, channel))
            channel.enqueue()
        while time.monotonic() < deadline or any(channel.accepted < channel.enqueued for channel in self._channels):
            self._wait_for_events()
        return sum(channel.accepted for channel in self._channels) - before

    def check_queues(self) -> None:
        """Checks that every accepted message is delivered."""
        context = self._lab.tls(certificate=True)
        for channel in self._channels:
            with closing(Reader(self._gateway, context, channel.token)) as reader:
                while reader.received < channel.accepted:
                    reader.read()

    def connect_devices(self) -> None:
        context = self._lab.tls(certificate=True)
        for channel in self._channels:
            reader = self._stack.enter_context(closing(Reader(self._gateway, context, channel.token)))
            self._watch(reader.socket, partial(self._deliver, channel, reader))
            self._watch(channel.sender.socket, channel.read_response)

    def pace(self, rate: float, is_over: Callable[[], bool]) -> list[float]:
        """Posts to the connected devices in turn, on a schedule that late responses don't delay.

        Returns the seconds from when each message was due until its device had it.
        """
        self._delays = []
        start = time.monotonic()
        posted = 0
        while not is_over():
            while (due := start + posted / rate) <= (now := time.monotonic()):
                channel = self._channels[posted % len(self._channels)]
                channel.undelivered.append(due)
                channel.enqueue()
                posted += 1
            self._handle(self._poller.poll(max(0, due - now)))
        while len(self._delays) < posted:
            self._wait_for_events()
        return self._delays

    def _deliver(self, channel: ChannelLoad, reader: Reader) -> None:
        count = reader.read()
        now = time.monotonic()
        self._delays += [now - channel.undelivered.popleft() for _ in range(count)]

    def _watch(self, connection: socket.socket, handler: Callable[[], None]) -> None:
        if connection.fileno() not in self._handlers:
            self._poller.register(connection, select.EPOLLIN)
        self._handlers[connection.fileno()] = handler

    def _wait_for_events(self) -> None:
        if not (ready := self._poller.poll(WAIT_TIMEOUT)):
            raise BenchmarkError("a message was not answered, or did not arrive")
        self._handle(ready)

    def _handle(self, ready: list[tuple[int, int]]) -> None:
        for descriptor, _ in ready:
            self._handlers[descriptor]()


@contextmanager
def open_traffic(lab: Lab, gateway: Gateway, channels: int) -> Iterator[Traffic]:
    with ExitStack() as stack:
        yield Traffic(lab, gateway, channels, stack)
