"""Recovery of a forgotten password, and the lock that takes away a part of the key."""

import base64
import contextlib
import hashlib
import json
import sqlite3

import pytest

from harness.desktop import SoftwareTPM
from harness.devices import Device, call, database_of, registry_gateway, stored_bytes
from harness.governed import GovernedDevice, set_policy
from harness.restores import audited_gateway, back_up, restore
from harness.stores import PASSWORD, unseal

NEW = "battery staple"
POLICY = {"required": True, "min_length": 10, "max_attempts": 10, "recovery": True}
ESCROW = {"secret": "5" * 64, "lockPart": "a" * 64, "recoveryPart": "b" * 64}


def recovering(lab, limits=None, **policy):
    return registry_gateway(lab, registry={"store_password": POLICY | policy}, limits=limits or {})


def anonymous(gateway, name, body):
    return call(gateway.client("http/1.1", certificate=None), "POST", name, body).whole_response()


def recover(device, key, /, **changes):
    body = {"device": device.id, "secret": ESCROW["secret"], "unlockKey": key, "attempt": "1", "forgotPassword": True}
    return anonymous(device.gateway, "recover", body | changes)


def with_escrow(gateway):
    device = Device(gateway, libraryVersion="0.2.0")
    assert device.call("POST", "escrow", ESCROW).status == 200
    return device, device.apply_action("unlock-key")["unlockKey"]


@pytest.mark.usefixtures("either_database")
def test_a_key_works_once_and_a_refused_password_does_not_use_it(lab):
    device = GovernedDevice.activated(recovering(lab, history=3))
    key = device.unlock_key()
    assert "not an unlock key" in device.recover("aaaaa-aaaaa-aaaaa", NEW).stderr
    assert "at least 10 characters" in device.recover(key, "short").stderr
    earlier_copy = device.copy()
    assert "must differ" in device.recover(key, PASSWORD).stderr

    device.recover(key.upper(), NEW).check_returncode()

    assert (device.has_note(NEW), device.has_note(), device.is_authorized(SALLYPORT_PASSWORD=NEW)) == (
        True,
        False,
        True,
    )
    assert [store.recover(key, "a third password").returncode for store in (device, earlier_copy)] == [1, 1]
    assert (device.entry["isRecoverable"], "device.recover" in device.audited_actions) == (True, True)


def test_it_takes_both_the_gateways_part_and_the_devices_secret(lab):
    device = GovernedDevice.activated(recovering(lab))
    escrow = device.key_state["escrow"]
    secret = escrow["contact"]["secret"]
    part = json.loads(recover(device, device.unlock_key(), secret=secret).body)["recoveryPart"]

    record = base64.b64decode(escrow["recovery"])
    key = hashlib.scrypt((part + secret).encode(), salt=record[16:48], n=2, r=1, p=1, dklen=32)
    master_key = unseal(key, record[48:96])

    on_device = b"".join(file.read_bytes() for file in device.folder.rglob("*") if file.is_file())
    at_gateway = stored_bytes(lab)
    assert (part.encode() in at_gateway, part.encode() in on_device, secret.encode() in at_gateway) == (
        True,
        False,
        False,
    )
    assert not any(form in on_device + at_gateway for form in (master_key, master_key.hex().encode()))


@pytest.mark.parametrize(
    ("order", "outcome"),
    [("block", "device_blocked"), ("wipe", "device_wiped"), ("disable", None), ("lock", None)],
)
def test_it_fails_for_a_device_that_is_shut_out_after_the_key_was_issued(lab, order, outcome):
    device, key = with_escrow(recovering(lab))
    if order == "disable":
        device.gateway.admin.api("POST", "users/erin/disable")
    else:
        device.apply_action(order)

    response = recover(device, key)

    assert (response.status, b"bbbb" in response.body) == (403, False)
    assert outcome is None or outcome in response.headers["proxy-status"]


def test_a_key_that_is_issued_for_a_locked_and_disabled_user_opens_nothing(lab):
    device, _ = with_escrow(recovering(lab))
    device.apply_action("lock")
    device.gateway.admin.api("POST", "users/erin/disable")
    key = device.apply_action("unlock-key")["unlockKey"]
    assert "user_disabled" in recover(device, key).headers["proxy-status"]

    device.gateway.admin.api("POST", "users/erin/enable")
    assert recover(device, key).status == 200


def test_guesses_are_limited_like_activations(lab):
    device, key = with_escrow(recovering(lab, limits={"failed_activations": 4}))
    other, others_key = with_escrow(device.gateway)
    guesses = [{"secret": "6" * 64}, {"unlockKey": others_key}, {"device": "nobody"}]
    answers = {(response.status, response.body) for response in (recover(device, key, **guess) for guess in guesses)}
    assert answers == {(403, b"That is not an unlock key that this device can use.\n")}
    assert anonymous(device.gateway, "lockout", {"device": other.id, "secret": "", "isWiped": False}).status == 403
    assert recover(device, key).status == 429


def test_a_used_key_is_repeated_only_for_its_attempt_and_within_the_policy(lab):
    gateway = recovering(lab)
    device, key = with_escrow(gateway)
    assert [recover(device, key, attempt=attempt).status for attempt in "112"] == [200, 200, 403]
    assert device.call("POST", "unlock", {"unlockKey": key}).status == 403
    assert json.loads(recover(device, key, forgotPassword=False).body) == {"lockPart": ESCROW["lockPart"]}

    set_policy(gateway, max_attempts=3)
    assert b"does not allow the recovery" in recover(device, key).body


def test_the_first_escrow_stays_until_a_wipe(lab):
    device, _ = with_escrow(recovering(lab))
    changes = [{}, {"lockPart": "c" * 64}, {"secret": "c" * 64}, {"secret": "c"}, {"lockPart": "\0" * 64}]
    assert [device.call("POST", "escrow", ESCROW | change).status for change in changes] == [200, 409, 409, 400, 400]

    # The policy only locks, so a copy of the folder can't have the device erased.
    report = {"device": device.id, "secret": ESCROW["secret"], "isWiped": True}
    assert json.loads(anonymous(device.gateway, "lockout", report).body) == {"mustWipe": False}
    assert device.view()["state"] == "locked"


def test_a_wipe_reaches_a_device_whose_lock_has_taken_its_key(lab):
    device = GovernedDevice.activated(recovering(lab, lock_removes_key=True))
    device.apply_action("lock")
    assert (device.has_note(), device.is_authorized(), device.has_note()) == (True, False, False)
    device.apply_action("wipe")
    assert "wiped this device" in device.run("fetch", "https://app.test/").stderr
    assert (list(device.folder.iterdir()), device.entry["state"]) == ([], "wiped")


def test_a_wiped_device_that_tries_a_recovery_erases_its_store(lab):
    device = GovernedDevice.activated(recovering(lab))
    device.apply_action("wipe")
    assert "wiped this device" in device.recover("any", NEW).stderr
    assert (list(device.folder.iterdir()), device.entry["state"]) == ([], "wiped")


def test_a_rule_blocks_a_recovery_until_the_device_complies(lab):
    gateway = recovering(lab)
    device, key = with_escrow(gateway)
    registry = json.loads(gateway.file.read_text())["registry"]
    gateway.reload(registry=registry | {"compliance": {"os_version": {"minimum": {"debian": 12}, "action": "block"}}})
    claims = [{"osId": "debian", "osVersion": version, "debugger": False} for version in ("11", "12")]
    assert [recover(device, key, claims=each).status for each in claims] == [403, 200]


def test_a_recovery_revokes_a_key_that_the_policy_has_withdrawn(lab):
    gateway = recovering(lab, background=True)
    device = GovernedDevice.activated(gateway, **SoftwareTPM(lab).variables)
    assert (device.folder / "saved-key").exists()
    set_policy(gateway, recovery=True)
    device.recover(device.unlock_key(), NEW).check_returncode()
    assert not device.is_authorized(SALLYPORT_PASSWORD=None)


def test_an_unlock_key_with_a_wrong_password_leaves_the_lock_at_the_gateway(lab):
    device = GovernedDevice.activated(recovering(lab, lock_removes_key=True))
    device.apply_action("lock")
    assert not device.is_authorized()
    key = device.unlock_key()
    assert device.run("unlock", "--key", key, SALLYPORT_PASSWORD="no").returncode == 1
    assert device.entry["state"] == "locked"
    device.run("unlock", "--key", key).check_returncode()


def test_a_restore_keeps_the_parts_of_all_but_a_wiped_device(lab):
    gateway = audited_gateway(lab)
    set_policy(gateway, **POLICY)
    kept, wiped = (GovernedDevice.activated(gateway) for _ in range(2))
    backup = back_up(gateway)
    wiped.apply_action("wipe")
    gateway.stop()

    restore(gateway, backup)

    with contextlib.closing(sqlite3.connect(database_of(lab))) as database:
        lengths = dict(database.execute("SELECT device, length(lock_part || recovery_part) FROM escrows"))
    assert lengths == {kept.id: 128, wiped.id: 0}
