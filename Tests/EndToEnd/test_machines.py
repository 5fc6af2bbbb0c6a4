"""The apps of one user on one machine, and orders that cover them all."""

import re
from pathlib import Path

import pytest

from harness.assertions import assert_carries_both_ways, assert_revoked
from harness.commands import command, json_output
from harness.configuration import rule
from harness.devices import Device, registry_gateway
from harness.driver import Driver
from harness.helpdesk import as_helpdesk, helpdesk_gateway
from harness.registry_sql import sql
from harness.restores import audited_gateway, back_up, lose_registry, restore
from harness.scripted import Listener
from harness.vouching import APPS, NOTES, entry_of, states_of, vouched_device


def machine_of(device):
    return entry_of(device).get("machine")


def ids(answer):
    return {device["id"] for device in answer["devices"]}


@pytest.mark.usefixtures("either_database")
def test_a_machine_has_one_users_devices_which_cannot_leave_it(lab):
    gateway = registry_gateway(lab)
    first = Device(gateway, machineId="one")
    late = Device(gateway)
    elsewhere = Device(gateway, machineId="two")
    of_another_user = Device(gateway, "frank", machineId="one")
    assert machine_of(late) is None

    late.view("?machineId=one")
    late.view("?machineId=two&appVersion=2.0")

    machines = [machine_of(each) for each in (first, elsewhere, of_another_user)]
    assert len(set(machines)) == 3
    assert ids(gateway.admin.api("GET", f"devices?machine={machines[0]}")) == {first.id, late.id}
    assert ids(gateway.admin.api("GET", f"devices?user=erin&machine={machines[1]},{machines[2]}")) == {elsewhere.id}
    assert ids(gateway.admin.api("GET", "devices?machine=%00'")) == set()
    assert gateway.admin.request("GET", f"/api/v1/devices?machine={'a,' * 100}").status == 400
    assert late.call("GET", f"configuration?machineId={'a' * 65}").status == 400


def test_the_library_reports_the_machines_id_if_it_has_one(lab):
    file = Path("/etc/machine-id")
    has_id = file.exists() and re.fullmatch(r"[0-9a-f]{32}\n?", file.read_text()) is not None
    gateway = registry_gateway(lab)
    driver = Driver(lab)

    driver.activate(gateway)
    driver.activate(gateway)

    first, second = (device.get("machine") for device in gateway.admin.api("GET", "devices")["devices"])
    assert (first, first is not None) == (second, has_id)


def test_a_vouched_device_is_on_its_vouchers_machine_also_without_an_id(lab):
    gateway = registry_gateway(lab, apps=APPS)
    voucher = Device(gateway)
    unrelated = Device(gateway)
    device = vouched_device(voucher)
    device.view("?machineId=another")

    assert ids(device.apply_action("machine/block")) == {voucher.id, device.id}
    assert {each["effectiveState"] for each in device.apply_action("machine/unblock")["devices"]} == {"active"}
    assert ids(unrelated.apply_action("machine/block")) == {unrelated.id}
    device.apply_action("machine/wipe")
    assert states_of(voucher, device) == ["wiped", "wiped"]


@pytest.mark.usefixtures("either_database")
@pytest.mark.parametrize(("action", "state"), [("block", "blocked"), ("lock", "locked"), ("wipe", "wiped")])
def test_an_order_covers_the_machine_and_nothing_else(lab, action, state):
    origin = Listener(lab)
    gateway = registry_gateway(lab, servers=[rule(origin)])
    covered = [Device(gateway, machineId="one"), Device(gateway, machineId="one", app=NOTES)]
    spared = [Device(gateway, machineId="two"), Device(gateway, "frank", machineId="one"), Device(gateway)]
    lost = covered[1].tunnel(origin)
    kept = spared[1].tunnel(origin)

    answer = json_output(gateway, "device", action, covered[0].id, "--machine")

    assert_revoked(gateway, *lost, f"the device is {state}")
    assert_carries_both_ways(*kept)
    assert states_of(*covered, *spared) == [state] * 2 + ["active"] * 3
    entries = gateway.admin.api("GET", "audit")["entries"]
    audited = {entry["subject"] for entry in entries if entry["action"] == f"device.{action}"}
    assert ids(answer) == audited == {device.id for device in covered}


def test_the_commands_list_a_machine_and_need_a_device_for_an_order(lab):
    gateway = registry_gateway(lab)
    device = Device(gateway, machineId="one")
    Device(gateway, machineId="two")

    headings, row = command(gateway.file, "device", "list", "--machine", machine_of(device)).stdout.splitlines()

    assert row[headings.index("MACHINE") :].startswith(machine_of(device))
    assert "needs the ID" in command(gateway.file, "device", "wipe", "--machine", "--user", "erin").stderr
    assert "no device" in command(gateway.file, "device", "wipe", "nosuch", "--machine").stderr
    assert states_of(device) == ["active"]


def test_the_helpdesk_may_only_block_a_machine_and_not_a_protected_users(lab):
    gateway = helpdesk_gateway(lab, admin={"protected": ["group:finance"]})
    devices = [Device(gateway, machineId="one") for _ in range(2)]
    protected = [Device(gateway, "frank", groups, machineId="one") for groups in (["staff"], ["finance"])]

    def status(device, action):
        return as_helpdesk(gateway, "POST", f"devices/{device.id}/machine/{action}").status

    assert [status(devices[0], action) for action in ("wipe", "lock", "block", "unblock")] == [403, 403, 200, 403]
    assert status(protected[0], "block") == 403
    assert states_of(*devices, *protected) == ["blocked", "blocked", "active", "active"]


@pytest.mark.usefixtures("either_database")
def test_a_restore_keeps_a_machine_and_its_block(lab):
    gateway = audited_gateway(lab)
    first = Device(gateway, machineId="one")
    late = Device(gateway)
    backup = back_up(gateway)
    late.view("?machineId=one")
    first.apply_action("machine/block")
    gateway.stop()
    lose_registry(lab)

    restore(gateway, backup)

    audited_gateway(lab, first, late)
    assert states_of(first, late) == ["blocked", "blocked"]
    assert machine_of(late) == machine_of(first)


@pytest.mark.usefixtures("either_database")
def test_a_device_of_format_5_joins_a_machine_and_vouches(lab):
    gateway = registry_gateway(lab)
    device = Device(gateway)
    gateway.stop()
    sql(lab, "DROP INDEX devices_by_machine")
    for column in "voucher", "machine", "is_renamed":
        sql(lab, f"ALTER TABLE devices DROP COLUMN {column}")
    sql(lab, "UPDATE format SET version = 5" if lab.database else "PRAGMA user_version = 5")

    device.gateway = registry_gateway(lab, apps=APPS)

    assert sql(lab, "SELECT version FROM format" if lab.database else "PRAGMA user_version") == 6
    assert device.view("?machineId=one")["state"] == "active"
    assert machine_of(vouched_device(device)) == machine_of(Device(device.gateway, machineId="one"))
