"""On a full disk, an SQLite registry still frees room and shuts people out."""

import pytest

from harness.channels import INVALID_TOKEN, OK, Channel, channel_gateway, list_channels, restart
from harness.devices import Device, issue_key
from harness.small_disk import SmallDisk
from harness.streams import KiB, MiB
from harness.waiting import wait_until

RESERVE = "sallyport_registry_reserve_ratio"
USED = "sallyport_channel_storage_used_bytes"
PAYLOAD = bytes(256 * KiB)


@pytest.fixture
def disk(lab):
    return SmallDisk(lab)


def send_until_refused(channel):
    """Returns how many messages were accepted."""
    count = 0
    while (code := channel.notify(PAYLOAD)) == OK:
        count += 1
    assert code == 503
    return count


FREEING = {
    "ack": lambda channel: channel.acknowledge(1000),
    "close by the device": lambda channel: channel.device.call("DELETE", channel.path),
    "close by the server": lambda channel: channel.close(),
    "wipe": lambda channel: channel.device.apply_action("wipe"),
}


@pytest.mark.parametrize("way", FREEING)
def test_a_queue_that_filled_the_disk_can_go_and_its_room_is_used_again(lab, disk, way):
    gateway = channel_gateway(lab, launcher=disk.launcher)
    channel = Channel(Device(gateway))
    other = Channel(Device(gateway, user="frank"))
    accepted = send_until_refused(channel)
    disk.fill()

    FREEING[way](channel)

    gateway.admin.expect_metric(USED, 0)
    assert gateway.admin.metric("sallyport_registry_healthy") == 0
    disk.fill()
    assert send_until_refused(other) >= accepted - 1 > 30


def test_pushes_leave_room_for_activations(lab, disk):
    gateway = channel_gateway(lab, launcher=disk.launcher)
    send_until_refused(Channel(Device(gateway)))

    keys = gateway.admin.api("POST", "access-keys", {"users": [{"user": "erin"}] * 2000})

    assert len(keys["accessKeys"]) == 2000
    assert Device(gateway).view()["state"] == "active"


def test_messages_expire_on_a_full_disk(lab, disk):
    gateway = channel_gateway(lab, launcher=disk.launcher, channels={"message_age": "1s"})
    channel = Channel(Device(gateway))
    channel.send(*[PAYLOAD] * 20)

    disk.fill()

    gateway.admin.expect_metric("sallyport_channel_messages_total", 20, event="expired")


def test_people_are_shut_out_for_good_while_another_program_takes_all_room(lab, disk):
    gateway = channel_gateway(lab, launcher=disk.launcher)
    device = Device(gateway)
    key = issue_key(gateway)
    users = [f"{number:03}".ljust(200, "x") for number in range(150)]

    for user in users:
        disk.fill()
        gateway.admin.api("POST", f"users/{user}/disable")
    disk.fill()
    gateway.admin.api("DELETE", f"access-keys/{key['id']}")
    gateway.admin.api("PUT", "users/erin/groups", {"groups": []})
    gateway.admin.api("POST", "signing-keys?withdraw=true")
    device.apply_action("block")

    wait_until(lambda: gateway.admin.metric(RESERVE) < 1, "the reserve to be drawn on")
    gateway.kill()
    gateway = restart(gateway, launcher=disk.launcher)
    assert device.view()["state"] == "blocked"
    assert gateway.admin.api("GET", "disabled-users?limit=200")["users"] == users
    disk.clear()
    gateway.admin.expect_metric(RESERVE, 1)


def test_a_gateway_without_its_log_starts_on_a_full_disk_and_drops_the_largest_message(lab, disk):
    settings = {"launcher": disk.launcher, "channels": {"payload_size": "5MiB"}}
    gateway = channel_gateway(lab, **settings)
    channel = Channel(Device(gateway))
    channel.send(bytes(5 * MiB))
    # This write also moves the log's pages into the main file.
    issue_key(gateway)
    gateway.stop()
    for suffix in "-wal", "-shm":
        (disk.folder / f"sallyport.db{suffix}").unlink(missing_ok=True)
    disk.fill()

    gateway = restart(gateway, **settings)

    assert list_channels(gateway)[0]["queuedBytes"] == 5 * MiB
    assert channel.acknowledge(1) == 1
    channel.device.apply_action("wipe")
    assert channel.notify() == INVALID_TOKEN
