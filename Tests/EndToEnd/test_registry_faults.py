"""The registry under crashes, a full disk and damage."""

import contextlib
import resource
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness.assertions import assert_refused, assert_revoked
from harness.configuration import STAFF_TOKEN, rule
from harness.devices import Device, call, database_of, issue_key, registry_gateway, try_activation
from harness.origins import Nginx
from harness.processes import SALLYPORT, run
from harness.scripted import Listener
from harness.small_disk import SmallDisk
from harness.waiting import wait_until


def restart(lab, origin, *devices):
    gateway = registry_gateway(lab, servers=[rule(origin)])
    for device in devices:
        device.gateway = gateway
    return gateway


@pytest.mark.parametrize("keeps_journal", [True, False], ids=["whole", "without its write-ahead log"])
def test_what_was_acknowledged_survives_kill_9(lab, keeps_journal):
    origin = Nginx(lab)
    gateway = registry_gateway(lab)
    blocked = Device(gateway)
    active = Device(gateway)
    key = issue_key(gateway)["accessKey"]
    gateway.admin.api("POST", "users/tina/disable")
    blocked.apply_action("block")

    gateway.kill()
    if not keeps_journal:
        Path(f"{database_of(lab)}-wal").unlink()
    gateway = restart(lab, origin, blocked, active)

    assert_refused(gateway, blocked.client().get(origin.url()), "device_blocked")
    assert_refused(
        gateway, gateway.client("h2", certificate=None, token=STAFF_TOKEN).get(origin.url()), "user_disabled"
    )
    assert active.client().get(origin.url()).status == 200
    assert gateway.admin.api("GET", "audit")["entries"][0]["action"] == "device.block"
    assert [try_activation(gateway, key).status for _ in range(2)] == [200, 403]
    assert database_of(lab).stat().st_mode & 0o777 == 0o600


def test_a_full_disk_is_named_loses_nothing_and_passes(lab):
    origin = Nginx(lab)
    disk = SmallDisk(lab)
    gateway = registry_gateway(lab, servers=[rule(origin)], launcher=disk.launcher)
    blocked = Device(gateway)
    active = Device(gateway)
    blocked.apply_action("block")
    many = {"users": [{"user": "erin"}] * 2000}
    disk.fill()

    response = gateway.admin.request("POST", "/api/v1/access-keys", body=many)

    assert (response.status, b"is full" in response.body) == (503, True)
    assert gateway.admin.metric("sallyport_registry_healthy") == 0
    assert [device.client().get(origin.url()).status for device in (blocked, active)] == [403, 200]
    assert len(gateway.admin.api("GET", "access-keys")["accessKeys"]) == 2
    disk.clear()
    assert len(gateway.admin.api("POST", "access-keys", many)["accessKeys"]) == 2000
    assert gateway.admin.metric("sallyport_registry_healthy") == 1


@pytest.mark.parametrize(("action", "state"), [("block", "blocked"), ("wipe", "wiped")])
def test_an_action_that_cannot_be_saved_gets_503_takes_effect_and_is_saved_later(lab, action, state):
    origin = Listener(lab)
    gateway = registry_gateway(lab, servers=[rule(origin)])
    device = Device(gateway)
    tunnel, peer = device.tunnel(origin)
    # Enough for the logs, and too little for a page of the database.
    gateway.process.limit(resource.RLIMIT_FSIZE, 4000)

    response = gateway.admin.request("POST", f"/api/v1/devices/{device.id}/{action}")

    assert (response.status, b"a restart would lose it" in response.body) == (503, True)
    assert_revoked(gateway, tunnel, peer, state)
    assert gateway.admin.request("POST", f"/api/v1/devices/{device.id}/unblock").status == 503
    assert gateway.admin.request("POST", "/api/v1/upgrade").status == 409
    assert {device.view(f"?appVersion=2.{minor}")["state"] for minor in range(22)} == {state}
    gateway.process.limit(resource.RLIMIT_FSIZE, resource.RLIM_INFINITY)
    wait_until(lambda: gateway.admin.api("GET", f"devices/{device.id}")["state"] != "active", "the order to be saved")
    assert gateway.admin.api("GET", "audit")["entries"][0]["action"] == f"device.{action}"
    device.apply_action("unblock")
    assert device.view()["state"] == {"block": "active", "wipe": "wiped"}[action]


def test_a_block_does_not_wait_for_a_busy_registry(lab):
    origin = Listener(lab)
    gateway = registry_gateway(lab, servers=[rule(origin)])
    device = Device(gateway)
    tunnel, peer = device.tunnel(origin)

    with ThreadPoolExecutor() as pool, contextlib.closing(sqlite3.connect(database_of(lab))) as other_connection:
        other_connection.execute("BEGIN IMMEDIATE")
        answer = pool.submit(device.apply_action, "block")
        assert_revoked(gateway, tunnel, peer, "blocked")
        assert not answer.done()

    assert answer.result()["state"] == "blocked"


def test_a_watch_that_is_cancelled_while_its_report_is_saved_uses_no_slot(lab):
    gateway = registry_gateway(lab)
    device = Device(gateway)
    events = [("accept", "text/event-stream")]
    client = device.client()
    with contextlib.closing(sqlite3.connect(database_of(lab))) as other_connection:
        other_connection.execute("BEGIN IMMEDIATE")
        for minor in range(4):
            call(client, "GET", f"configuration?appVersion=3.{minor}", headers=events).abort()
        client.connection.ping()

    assert call(client, "GET", "configuration?appVersion=4", headers=events).read_response().status == 200


def test_nothing_counts_as_saved_once_the_file_is_gone(lab):
    gateway = registry_gateway(lab)
    # Removing the folder would race with the running gateway, which puts its reserve file back.
    database_of(lab).unlink()

    response = gateway.admin.request("POST", "/api/v1/users/tina/disable")

    assert (response.status, b"removed or replaced" in response.body) == (503, True)


def overwrite(path, offset):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(b"\xff" * 4096)


def execute(path, statement):
    with contextlib.closing(sqlite3.connect(path)) as connection, connection:
        connection.execute(statement)


DAMAGE = {
    "header": (lambda path: overwrite(path, 0), "is damaged"),
    "page": (lambda path: overwrite(path, 2 * 4096), "is damaged"),
    "cut short": (lambda path: path.write_bytes(path.read_bytes()[:10000]), "is damaged"),
    "one bit of a device": (lambda path: execute(path, "UPDATE devices SET is_blocked = 0"), "is damaged"),
    "one bit of a user": (lambda path: execute(path, "UPDATE users SET is_disabled = 0"), "is damaged"),
    "later format": (lambda path: execute(path, "PRAGMA user_version = 99"), "has format 99"),
    "another program's": (lambda path: execute(path, "PRAGMA application_id = 1"), "no registry"),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_gateway_does_not_start_on_a_registry_that_it_cannot_trust(lab, kind):
    gateway = registry_gateway(lab)
    Device(gateway).apply_action("block")
    gateway.admin.api("POST", "users/tina/disable")
    gateway.stop()
    execute(database_of(lab), "PRAGMA wal_checkpoint(TRUNCATE)")
    damage, complaint = DAMAGE[kind]
    damage(database_of(lab))
    before = database_of(lab).read_bytes()

    result = run(SALLYPORT, "serve", "--config", gateway.file)

    assert result.returncode == 1
    assert complaint in result.stderr
    assert database_of(lab).read_bytes() == before


def test_a_registry_that_is_gone_admits_no_device(lab):
    origin = Nginx(lab)
    gateway = registry_gateway(lab)
    device = Device(gateway)
    gateway.stop()
    shutil.rmtree(database_of(lab).parent)

    gateway = restart(lab, origin, device)

    assert_refused(gateway, device.client("http/1.1").get(origin.url()), "unauthenticated")
