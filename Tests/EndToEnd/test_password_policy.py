"""`registry.store_password`, from the commands against a real gateway."""

import json
import platform

import pytest

from harness.agent import Agent
from harness.commands import command
from harness.configuration import write_configuration
from harness.desktop import SoftwareTPM
from harness.devices import Device, authority, call, registry_gateway
from harness.governed import GovernedDevice, set_policy
from harness.stores import PASSWORD
from harness.waiting import wait_until


def governing(lab, registry=None, **policy):
    return registry_gateway(lab, registry={"store_password": policy} | (registry or {}))


def test_a_short_password_uses_up_no_access_key(lab):
    device = GovernedDevice(governing(lab, min_length=10), is_new=True)

    refused = device.activate(SALLYPORT_PASSWORD="a")
    assert (refused.returncode, "at least 10 characters" in refused.stderr) == (1, True)
    assert list(device.folder.iterdir()) == []

    device.activate().check_returncode()
    assert "at least 10 characters" in device.run("store", "password", SALLYPORT_NEW_PASSWORD="a").stderr


def test_a_reload_and_an_order_reach_a_running_agent_and_force_a_change(lab):
    gateway = registry_gateway(lab)
    device = GovernedDevice.activated(gateway)
    assert ((device.folder / "key").read_bytes()[12], device.entry["canExpirePassword"]) == (1, False)
    assert command(gateway.file, "device", "expire-password", device.id).returncode == 1
    agent = Agent(device.credentials())

    set_policy(gateway, min_length=20)
    agent.process.wait_for_output("demands a new password")
    agent.stop()
    assert "run `sallyport store password`" in device.run("fetch", "https://app.test/").stderr
    device.run("store", "password", SALLYPORT_NEW_PASSWORD=PASSWORD * 2).check_returncode()
    device.variables["SALLYPORT_PASSWORD"] = PASSWORD * 2
    assert device.is_authorized()

    command(gateway.file, "device", "expire-password", device.id).check_returncode()
    status = json.loads(device.run("status", "--json").stdout)
    assert (status["state"], status["needsNewPassword"]) == ("password_required", True)
    assert "device.expire-password" in device.audited_actions

    set_policy(gateway)
    assert (device.is_authorized(), (device.folder / "key").read_bytes()[12]) == (True, 1)


@pytest.mark.usefixtures("either_database")
def test_wrong_passwords_lock_the_device_at_the_gateway_too(lab):
    gateway = governing(lab, max_attempts=3)
    device = GovernedDevice.activated(gateway)
    assert command(gateway.file, "device", "unlock-key", device.id).returncode == 1

    assert "locked after 2 more wrong tries" in device.run("store", "ls", SALLYPORT_PASSWORD="no").stderr
    assert "locked after 1 more wrong try" in device.run("status", SALLYPORT_PASSWORD="no").stderr
    assert json.loads(device.run("status", "--json", SALLYPORT_PASSWORD="no").stdout)["state"] == "locked"
    assert (device.has_note(), device.entry["state"]) == (False, "locked")

    key = device.unlock_key()
    assert "can't be recovered" in device.recover(key, "another").stderr
    assert "the password is wrong" in device.run("unlock", "--key", key, SALLYPORT_PASSWORD="no").stderr
    assert not device.is_authorized()
    device.run("unlock", "--key", key).check_returncode()
    assert (device.is_authorized(), device.has_note(), device.entry["state"]) == (True, True, "active")
    assert "device.lockout" in device.audited_actions


def test_wrong_passwords_wipe_and_the_gateway_lists_that(lab):
    device = GovernedDevice.activated(governing(lab, max_attempts=2, after_max_attempts="wipe"))
    assert "wiped after 1 more" in device.run("status", SALLYPORT_PASSWORD="no").stderr
    assert "wrong passwords have wiped" in device.run("status", SALLYPORT_PASSWORD="no").stderr
    assert (list(device.folder.iterdir()), device.entry["state"]) == ([], "wiped")


def test_an_older_library_is_told_to_update_and_a_device_without_one_goes_on(lab):
    gateway = registry_gateway(lab)
    old = Device(gateway, libraryVersion="0.1.0")
    exported = Device.exported(gateway, 3600)
    views = old.watch()
    assert next(views)["state"] == "active"

    set_policy(gateway, min_length=10)

    assert (next(views)["state"], exported.view()["state"]) == ("not_entitled", "active")
    assert b"must be updated" in old.call("POST", "auth-token", {}).body
    assert old.view("?libraryVersion=0.2.0")["state"] == "active"


def test_an_older_process_is_told_to_update_beside_a_newer_one(lab):
    gateway = governing(lab, min_length=10)
    device = Device(gateway, libraryVersion="0.2.0")
    headers = [("accept", "text/event-stream")]
    stream = call(device.client(), "GET", "configuration?libraryVersion=0.1.0", headers=headers)
    stream.read_response()
    assert b'"https://localhost/update-required"' in stream.read_through(b"\n\n").replace(b"\\/", b"/")

    assert device.view("?libraryVersion=0.2.0")["state"] == "active"
    set_policy(gateway, min_length=11)

    assert b'"state":"not_entitled"' in stream.read_through(b"\n\n")
    page = gateway.client("h2", certificate=None).send("GET", "https://localhost/update-required").whole_response()
    assert (page.status, b"Update the app" in page.body) == (200, True)


@pytest.mark.unsanitized(reason="ThreadSanitizer maps a file of its own, which the limit cuts short")
def test_a_store_that_cannot_take_the_policy_is_not_let_through(lab):
    device = GovernedDevice.activated(registry_gateway(lab))
    set_policy(device.gateway, max_attempts=2)
    full = device.run("status", launcher=["prlimit", "--fsize=4096"])
    assert (full.returncode, "the disk is full" in full.stdout) == (1, True)
    assert device.is_authorized()


def test_status_reports_a_lockout_beside_a_running_agent_and_after_the_rule_is_gone(lab):
    device = GovernedDevice.activated(governing(lab, max_attempts=1))
    agent = Agent(device.credentials())
    assert "needs an unlock key" in device.run("store", "ls", SALLYPORT_PASSWORD="no").stderr
    set_policy(device.gateway)

    assert json.loads(device.run("status", "--json", SALLYPORT_PASSWORD=None).stdout)["state"] == "locked"

    agent.process.wait_for_output("has locked the device")
    device.run("unlock", "--key", device.unlock_key()).check_returncode()


def test_wrong_passwords_count_on_a_device_that_a_rule_blocks(lab):
    gateway = registry_gateway(lab)
    device = GovernedDevice.activated(gateway)
    rule = {"os_version": {"minimum": {platform.freedesktop_os_release()["ID"]: 9999}, "action": "block"}}
    registry = json.loads(gateway.file.read_text())["registry"]
    gateway.reload(registry=registry | {"compliance": rule, "store_password": {"max_attempts": 2}, "device_logs": True})
    assert not device.is_authorized()
    assert "locked after 1 more" in device.run("store", "ls", SALLYPORT_PASSWORD="no").stderr
    assert "violation rule=os_version action=block" in device.run("log", "show").stdout


def test_a_tpm_takes_the_place_of_the_password_until_one_is_required_again(lab):
    gateway = governing(lab, required=False, lock_removes_key=True)
    tpm = SoftwareTPM(lab)
    device = GovernedDevice(gateway, is_new=True, SALLYPORT_PASSWORD=None, **tpm.variables)
    without_tpm = device.activate(TPM2TOOLS_TCTI=f"{tpm.tcti}-gone")
    assert ("key_storage_unavailable" in without_tpm.stderr, list(device.folder.iterdir())) == (True, [])
    device.activate().check_returncode()
    device.run("store", "put", "note", stdin="kept").check_returncode()
    assert not device.copy().is_authorized(**SoftwareTPM(lab).variables)

    device.apply_action("lock")
    assert not device.is_authorized()
    assert "the store is locked" in device.run("store", "cat", "note").stderr
    device.run("unlock", "--key", device.unlock_key()).check_returncode()
    device.run("agent", "uninstall", HOME=lab.new_folder("home")).check_returncode()
    assert device.is_authorized()

    set_policy(gateway, required=True)
    assert "now demands a password" in device.run("status").stdout
    device.run("store", "password", SALLYPORT_NEW_PASSWORD=PASSWORD).check_returncode()
    assert "no terminal" in device.run("status").stderr
    assert device.run("store", "cat", "note", SALLYPORT_PASSWORD=PASSWORD).stdout == "kept"


def test_background_authorisation_serves_an_agent_through_locks_and_no_other_command(lab):
    gateway = governing(lab, {"idle_lock": "1h"}, required=True, background=True, lock_removes_key=True)
    device = GovernedDevice.activated(gateway, **SoftwareTPM(lab).variables)
    assert "no terminal" in device.run("store", "ls", SALLYPORT_PASSWORD=None).stderr
    assert "no terminal" in device.run("fetch", "https://app.test/", SALLYPORT_PASSWORD=None).stderr

    agent = Agent(device.credentials(SALLYPORT_PASSWORD=None))
    assert device.is_authorized()
    device.apply_action("lock")
    agent.process.wait_for_output("has locked the device")
    assert not device.has_note()
    device.run("unlock", "--key", device.unlock_key()).check_returncode()
    wait_until(device.is_authorized, "the agent to go on")

    set_policy(gateway, required=True)
    agent.process.wait_for_output("demands the store's password")
    assert not (device.folder / "saved-key").exists()


@pytest.mark.parametrize(
    ("registry", "problem"),
    [
        ({"store_password": {"required": False}, "idle_lock": "5m"}, "idle_lock needs a password"),
        ({"store_password": {"after_max_attempts": "wipe"}}, "no max_attempts"),
        ({"store_password": {"max_attempts": 3, "after_max_attempts": "erase"}}, "after_max_attempts"),
        ({"store_password": {"history": 25}}, "history"),
        ({"store_password": {"min_lenght": 8}}, "min_length"),
    ],
)
def test_check_refuses_a_policy_that_cannot_be_meant(lab, registry, problem):
    result = command(write_configuration(lab, registry={"database": "db", "ca": authority(lab)} | registry), "check")
    assert (result.returncode != 0, problem in result.stderr) == (True, True)
