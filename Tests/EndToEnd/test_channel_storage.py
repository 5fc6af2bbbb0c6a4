"""The bound on all queues together, and long queues."""

import json
import re
from pathlib import Path

import pytest

from harness.channels import INVALID_TOKEN, OK, Channel, Event, channel_gateway, list_channels, restart
from harness.devices import Device, database_of
from harness.registry_sql import fill_queue, sql
from harness.streams import KiB, MiB
from harness.waiting import wait_until

on_either_database = pytest.mark.usefixtures("either_database")

COMMITS = "sallyport_channel_commits_total"
USED = "sallyport_channel_storage_used_bytes"
# Room for 64 messages, each of which counts for 128 bytes more than its payload.
SMALL = {"payload_size": "1KiB", "total_size": "64KiB"}
PAYLOAD = bytes(KiB - 128)


def send_until_refused(channel):
    """Returns how many messages were accepted."""
    count = 0
    while (response := channel.request("POST", "notify", PAYLOAD)).status == 200:
        count += 1
    assert (response.status, response.headers["retry-after"], b"total_size" in response.body) == (429, "60", True)
    return count


@on_either_database
def test_a_user_gets_half_of_what_is_free_on_all_devices_together(lab):
    gateway = channel_gateway(lab, channels=SMALL)
    phone, tablet, other = (Channel(Device(gateway, user=user)) for user in ("erin", "Erin", "frank"))

    assert [send_until_refused(channel) for channel in (phone, tablet, other)] == [32, 0, 16]

    assert gateway.admin.metric("sallyport_channel_notifications_total", result="storage_full") == 3
    assert [gateway.admin.metric(each) for each in (USED, "sallyport_channel_storage_limit_bytes")] == [49152, 65536]
    phone.acknowledge(32)
    assert send_until_refused(tablet) == 24


@on_either_database
def test_the_servers_of_one_app_leave_room_for_another(lab):
    gateway = channel_gateway(lab, channels=SMALL)
    flooded = [Channel(Device(gateway, user=f"user{number}")) for number in range(5)]
    other = Channel(Device(gateway, user="frank", app="com.example.chat"))

    assert sum(map(send_until_refused, flooded)) == 56
    assert send_until_refused(other) == 4


@on_either_database
def test_processes_share_the_bound_and_see_the_room_that_another_frees(lab):
    here = channel_gateway(lab, channels=SMALL)
    channel = Channel(Device(here))
    send_until_refused(channel)

    channel.host = channel_gateway(lab, channels=SMALL).backend

    assert channel.notify(PAYLOAD) == 429
    channel.acknowledge(1)
    wait_until(lambda: channel.notify(PAYLOAD) == OK, "the other process to count again")


def acknowledge(channel, count):
    assert channel.acknowledge(count) == count


def close(channel, count):
    assert json.loads(channel.device.call("DELETE", channel.path).body) == {"dropped": count}


DROPS = {
    "ack": acknowledge,
    "close": close,
    "reopen": lambda channel, _: Channel(channel.device, name="mail"),
    "wipe": lambda channel, _: channel.device.apply_action("wipe"),
    "expiry": lambda channel, _: sql(channel.device.gateway.lab, "UPDATE messages SET expiry = 1"),
}


@on_either_database
@pytest.mark.parametrize(
    ("way", "count", "size"), [*((way, 80, 256 * KiB) for way in DROPS), ("ack", 10 * 1024, 0), ("wipe", 10 * 1024, 0)]
)
def test_a_long_queue_goes_in_batches(lab, way, count, size):
    gateway = channel_gateway(lab)
    channel = Channel(Device(gateway), name="mail")
    fill_queue(lab, count, size)
    before = gateway.admin.metric(COMMITS)

    DROPS[way](channel, count)

    wait_until(lambda: gateway.admin.metric(COMMITS) - before >= 10, "ten batches")
    wait_until(lambda: sql(lab, "SELECT count(*) FROM messages") == 0, "the messages to go")
    wait_until(lambda: sql(lab, "SELECT count(*) FROM channels") == len(list_channels(gateway)), "closed rows to go")
    assert not sql(lab, "SELECT sum(queued_count + queued_bytes) FROM channels")


@on_either_database
def test_a_channel_is_closed_before_its_messages_are_gone_and_they_go_after_a_restart(lab):
    gateway = channel_gateway(lab, channels={"per_device": 1})
    channel = Channel(Device(gateway))
    channel.send(b"left over")
    events = channel.events()
    assert events.payloads(1) == [b"left over"]
    # While this table refers to the message, or the trigger exists, no message can be removed.
    obstacle = "CREATE TABLE hold (c BIGINT, i BIGINT, FOREIGN KEY (c, i) REFERENCES messages)"
    if lab.database:
        sql(lab, f"{obstacle}; INSERT INTO hold SELECT channel, id FROM messages")
    else:
        sql(lab, "CREATE TRIGGER hold BEFORE DELETE ON messages BEGIN SELECT raise(ABORT, 'held'); END")

    assert channel.close() == OK

    events.expect_last(Event("closed", ""))
    assert (channel.notify(), channel.check(), list_channels(gateway)) == (INVALID_TOKEN, INVALID_TOKEN, [])
    assert Channel(channel.device).check() == OK
    assert sql(lab, "SELECT count(*) FROM messages") == 1
    gateway.kill()
    sql(lab, "DROP TABLE hold" if lab.database else "DROP TRIGGER hold")
    restart(gateway)
    wait_until(lambda: sql(lab, "SELECT count(*) FROM channels") == 1, "the closed channel to go")
    assert sql(lab, "SELECT count(*) FROM messages") == 0


def test_neither_a_start_nor_a_close_takes_in_the_whole_queue(lab):
    gateway = channel_gateway(lab)
    channel = Channel(Device(gateway))
    gateway.stop()
    fill_queue(lab, 256, 256 * KiB)

    gateway = restart(gateway)

    gateway.admin.expect_metric("sallyport_channel_queued_bytes", 64 * MiB)
    assert int(re.findall(r"rchar: (\d+)", Path(f"/proc/{gateway.process.id}/io").read_text())[0]) < 8 * MiB
    assert channel.close() == OK
    gateway.admin.expect_metric(USED, 0)
    assert Path(f"{database_of(lab)}-wal").stat().st_size < 8 * MiB
