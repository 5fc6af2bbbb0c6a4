"""Push channels during device actions, reloads, upgrades and crashes."""

import contextlib
import http.client
import itertools
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.channels import (
    INVALID_TOKEN,
    OK,
    Channel,
    Event,
    channel_gateway,
    list_channels,
    numbered_payloads,
    restart,
)
from harness.devices import APP, Device
from harness.streams import KiB
from harness.upgrades import LONG_DRAIN, upgrade
from harness.waiting import wait_until

pytestmark = pytest.mark.usefixtures("either_database")

# For each outcome, a function that makes the gateway refuse a device, and one that undoes it.
SUSPENSIONS = {
    "device_blocked": (lambda device: device.apply_action("block"), lambda device: device.apply_action("unblock")),
    "user_disabled": (
        lambda device: device.gateway.admin.api("POST", "users/erin/disable"),
        lambda device: device.gateway.admin.api("POST", "users/erin/enable"),
    ),
    "not_entitled": (
        lambda device: device.gateway.reload(apps=[{"id": APP, "allow": "group:ops"}]),
        lambda device: device.gateway.reload(apps=None),
    ),
}


def assert_calls_refused(channel, outcome):
    calls = [("GET", f"{channel.path}/events"), ("POST", f"{channel.path}/ack"), ("DELETE", channel.path)]
    for method, path in [*calls, ("POST", "push/channels")]:
        response = channel.device.call(method, path, {"id": 9} if method == "POST" else None)
        assert (response.status, outcome in response.headers["proxy-status"]) == (403, True)


@pytest.mark.parametrize("outcome", SUSPENSIONS)
def test_delivery_stops_while_a_device_is_refused_and_its_messages_wait(lab, protocol, outcome):
    suspend, restore = SUSPENSIONS[outcome]
    channel = Channel(Device(channel_gateway(lab)))
    events = channel.events(client=channel.device.client(protocol))

    suspend(channel.device)
    channel.send(b"held")

    events.expect_last()
    assert_calls_refused(channel, outcome)
    restore(channel.device)
    assert channel.events().message() == (1, b"held")


def test_a_lock_stops_delivery_to_that_device_alone(lab):
    gateway = channel_gateway(lab)
    channel = Channel(Device(gateway))
    other = Channel(Device(gateway))
    events = channel.events()
    other_events = other.events()

    channel.device.apply_action("lock")
    other.send(b"passes")

    events.expect_last()
    assert_calls_refused(channel, "device_locked")
    assert other_events.payloads(1) == [b"passes"]


def test_a_block_cuts_off_a_reader_that_is_behind(lab):
    gateway = channel_gateway(lab)
    channel = Channel(Device(gateway))
    events = channel.events(client=gateway.client("h2", certificate=channel.device.name, window=KiB))
    channel.send(*numbered_payloads(3, size=100 * KiB))
    gateway.admin.expect_metric("sallyport_channel_messages_total", 1, event="sent")

    channel.device.apply_action("block")

    assert len(events.stream.read_until_closed()) < 10 * KiB


def test_a_wipe_closes_the_channels_of_that_device(lab, protocol):
    gateway = channel_gateway(lab)
    device = Device(gateway)
    live = Channel(device)
    offline = Channel(device)
    other = Channel(Device(gateway))
    events = live.events(client=device.client(protocol))
    offline.send(b"never read")

    device.apply_action("wipe")

    events.expect_last(Event("closed", "wiped"))
    assert [channel.notify() for channel in (live, offline, other)] == [INVALID_TOKEN, INVALID_TOKEN, OK]
    assert [each["device"] for each in list_channels(gateway)] == [other.device.id]
    assert_calls_refused(live, "device_wiped")


def test_a_quiet_stream_outlasts_a_reload_and_the_idle_timeouts(lab, protocol):
    gateway = channel_gateway(lab)
    channel = Channel(Device(gateway))
    gateway.reload(timeouts={"idle": "2s", "keep_alive": "2s"})
    events = channel.events(client=channel.device.client(protocol))

    gateway.reload(channels={"queue_length": 5})
    idle = gateway.client("h2").connection
    wait_until(lambda: idle.has_ended, "a connection without a stream to time out")

    channel.send(b"still there")
    assert events.message() == (1, b"still there")


def test_a_stop_does_not_wait_for_streams_and_closes_no_channel(lab, protocol):
    gateway = channel_gateway(lab, timeouts=LONG_DRAIN)
    channel = Channel(Device(gateway))
    events = channel.events(client=channel.device.client(protocol))
    channel.send(b"before")
    assert events.payloads(1) == [b"before"]

    gateway.terminate()

    events.expect_last()
    gateway.stop()
    restart(gateway)
    channel.send(b"after")
    assert channel.events().payloads(2) == [b"before", b"after"]


def test_an_upgrade_under_load_refuses_loses_and_repeats_nothing(lab):
    gateway = channel_gateway(lab, timeouts=LONG_DRAIN)
    channel = Channel(Device(gateway))
    is_done = threading.Event()
    received = []

    def send():
        count = 0
        with channel.connect() as connection:
            while not is_done.wait(0.002):
                assert channel.notify(b"%d" % count, on=connection) == OK
                count += 1
        return count

    events = channel.events()
    with ThreadPoolExecutor() as pool:
        try:
            sending = pool.submit(send)
            received += events.payloads(10)
            upgrade(gateway)
            with contextlib.suppress(ConnectionAbortedError):
                while True:
                    received += events.payloads(1)
            events = channel.events(after=len(received))
            received += events.payloads(10)
            assert gateway.process.wait_for_exit() == 0
        finally:
            is_done.set()

    assert received + events.payloads(sending.result() - len(received)) == numbered_payloads(sending.result())


def test_what_another_process_takes_or_closes_reaches_a_stream(lab):
    here = channel_gateway(lab)
    there = channel_gateway(lab)
    channel = Channel(Device(here))
    events = channel.events()

    for number, gateway in enumerate([there, here, here, there]):
        channel.host = gateway.backend
        channel.send(b"%d" % number)

    assert events.payloads(4) == numbered_payloads(4)
    channel.close()
    events.expect_last(Event("closed", ""))


def test_a_wipe_by_another_process_is_told_as_a_wipe(lab):
    here = channel_gateway(lab)
    there = channel_gateway(lab)
    channel = Channel(Device(here))
    events = channel.events()

    there.admin.api("POST", f"devices/{channel.device.id}/wipe")

    events.expect_last(Event("closed", "wiped"))


class Crashes:
    """A gateway that is killed under load, with two channels of four senders each. Only one channel is read."""

    def __init__(self, lab):
        self.gateway = channel_gateway(lab, channels={"queue_length": 1_000_000})
        device = Device(self.gateway)
        self.live = Channel(device)
        self.offline = Channel(device)
        self.senders = list(enumerate([self.live, self.offline] * 4))
        self.serials = itertools.count()
        self.confirmed = {self.live: [], self.offline: []}
        self.received = []

    def crash_after(self, count):
        def total():
            return sum(map(len, self.confirmed.values()))

        goal = total() + count
        events = self.live.events(after=len(self.received))
        with ThreadPoolExecutor(len(self.senders) + 1) as pool:
            jobs = [pool.submit(self._read, events), *(pool.submit(self._send, *each) for each in self.senders)]
            try:
                wait_until(lambda: total() >= goal, "the load", interval=0.001)
            finally:
                self.gateway.kill()
        for job in jobs:
            job.result()
        self.gateway = restart(self.gateway, channels={"queue_length": 1_000_000})

    def _send(self, sender, channel):
        with contextlib.suppress(OSError, http.client.HTTPException), channel.connect() as connection:
            for serial in self.serials:
                payload = b"%d %d " % (sender, serial) + bytes(serial * 997 % 6000)
                assert channel.notify(payload, on=connection) == OK
                self.confirmed[channel].append(payload)

    def _read(self, events):
        with contextlib.suppress(OSError):
            while True:
                self.received.append(events.message())
                if len(self.received) % 20 == 0:
                    self.live.acknowledge(len(self.received))


@pytest.mark.cpu_heavy
@pytest.mark.timeout(300)
def test_fifty_crashes_under_load_lose_and_reorder_nothing(lab):
    crashes = Crashes(lab)
    seeded = random.Random(50)

    for _ in range(50):
        crashes.crash_after(seeded.randint(10, 100))

    for channel, messages in (crashes.live, crashes.received), (crashes.offline, []):
        channel.send(b"end")
        events = channel.events(after=len(messages))
        while (message := events.message())[1] != b"end":
            messages.append(message)
        assert [number for number, _ in messages] == list(range(1, len(messages) + 1))
        # One whose answer the crash took may have been saved too.
        assert {payload for _, payload in messages} >= set(crashes.confirmed[channel]) != set()
        origins = [tuple(map(int, payload.split()[:2])) for _, payload in messages]
        assert sorted(origins, key=lambda origin: origin[0]) == sorted(set(origins))
