"""The limits of push channels. A sender over a limit is refused, and no accepted message is dropped early."""

import time

import pytest

from harness.channels import OK, Channel, channel_gateway, list_channels, numbered_payloads
from harness.devices import Device
from harness.sanitizers import memory_bound
from harness.streams import KiB, MiB
from harness.waiting import wait_until

pytestmark = pytest.mark.usefixtures("either_database")

NOTIFICATIONS = "sallyport_channel_notifications_total"


def channel_with_limits(lab, **limits):
    gateway = channel_gateway(lab, channels=limits)
    return gateway, Channel(Device(gateway))


@pytest.mark.parametrize(("settings", "size"), [({}, 256 * KiB), ({"payload_size": 10}, 10)])
def test_payload_size(lab, settings, size):
    gateway, channel = channel_with_limits(lab, **settings)

    refusal = channel.request("POST", "notify", bytes(size + 1))

    assert (refusal.status, b"larger than" in refusal.body) == (413, True)
    assert channel.notify(iter([bytes(size), b"x"])) == 413
    channel.send(bytes(size))
    assert channel.events().message() == (1, bytes(size))
    assert [gateway.admin.metric(NOTIFICATIONS, result=each) for each in ("too_large", "accepted")] == [2, 1]


@pytest.mark.parametrize("limits", [{"queue_length": 3}, {"payload_size": 10, "queue_size": 30}], ids=str)
def test_a_full_queue_refuses_until_the_device_acknowledges(lab, limits):
    gateway, channel = channel_with_limits(lab, **limits)
    payloads = numbered_payloads(4, size=10)
    events = channel.events()
    channel.send(*payloads[:3])
    assert events.payloads(3) == payloads[:3]

    refusal = channel.request("POST", "notify", b"x")

    assert (refusal.status, refusal.headers["retry-after"], b"queue is full" in refusal.body) == (429, "60", True)
    assert gateway.admin.metric(NOTIFICATIONS, result="queue_full") == 1
    assert Channel(channel.device).notify(b"x") == OK
    assert channel.events().payloads(3) == payloads[:3]
    channel.acknowledge(1)
    assert [channel.notify(payloads[3]), channel.notify(b"x")] == [OK, 429]
    assert events.message() == (4, payloads[3])


def test_lower_limits_drop_nothing_that_was_accepted(lab):
    gateway, channel = channel_with_limits(lab)
    second = Channel(channel.device)
    channel.send(*numbered_payloads(3, size=100))

    gateway.reload(channels={"payload_size": 1, "queue_length": 1, "message_age": "1s", "per_device": 1})

    assert (channel.notify(), second.notify()) == (429, OK)
    gateway.admin.expect_metric("sallyport_channel_messages_total", 1, event="expired")
    assert channel.events().payloads(3) == numbered_payloads(3, size=100)


def test_a_message_goes_after_its_age_and_makes_room(lab):
    gateway, channel = channel_with_limits(lab, message_age="1s", queue_length=1)
    start = time.time()
    channel.send(b"stale")

    wait_until(lambda: list_channels(gateway)[0]["queuedMessages"] == 0, "the message to expire")

    assert time.time() - start >= 1
    events = channel.events()
    channel.send(b"fresh")
    assert events.message() == (2, b"fresh")


def test_channels_for_each_device(lab):
    gateway, first = channel_with_limits(lab, per_device=2)
    device = first.device
    Channel(device, name="mail")

    refusal = device.call("POST", "push/channels")

    assert (refusal.status, b"at most 2 channels" in refusal.body) == (429, True)
    assert [each.check() for each in (first, Channel(device, name="mail"), Channel(Device(gateway)))] == [OK] * 3
    first.close()
    assert Channel(device).check() == OK


def test_a_device_cannot_open_and_close_without_end(lab):
    device = Device(channel_gateway(lab, channels={"per_device": 2}))
    start = time.monotonic()
    channel = Channel(device)

    statuses = [channel.device.call("POST", "push/channels", {"name": "again"}).status for _ in range(30)]

    assert (statuses[:23], set(statuses)) == ([200] * 23, {200, 429})
    # Of the 24 for a minute, one comes back every 2.5 seconds.
    assert statuses.count(200) <= 23 + (time.monotonic() - start) / 2.5
    assert channel.notify() == OK


def test_a_fifth_stream_ends_the_oldest(lab):
    gateway, channel = channel_with_limits(lab)
    client = channel.device.client()

    oldest, *others = (channel.events(client=client) for _ in range(5))

    oldest.expect_last()
    channel.send(b"to all")
    assert [events.message() for events in others] == [(1, b"to all")] * 4
    assert gateway.admin.metric("sallyport_channel_streams") == 4


def test_a_reader_that_stalls_holds_little_memory_delays_nobody_and_misses_nothing(lab, protocol):
    gateway, channel = channel_with_limits(lab)
    client = channel.device.client(protocol)
    neighbour = Channel(channel.device)
    payloads = numbered_payloads(200, 200 * KiB)
    stalled = channel.events(client=client)
    lively = neighbour.events(client=client)
    before = gateway.process.peak_memory

    channel.send(*payloads)
    neighbour.send(b"prompt")

    assert lively.payloads(1) == [b"prompt"]
    # The kernel's buffers take some.
    assert gateway.admin.metric("sallyport_channel_messages_total", event="sent") < 100
    assert stalled.payloads(len(payloads)) == payloads
    assert gateway.process.peak_memory - before < memory_bound(20 * MiB)


def test_a_long_queue_of_empty_messages_arrives_whole(lab):
    _, channel = channel_with_limits(lab)
    channel.send(*[b""] * 1100)

    events = channel.events()

    assert [events.message() for _ in range(1100)] == [(number, b"") for number in range(1, 1101)]
