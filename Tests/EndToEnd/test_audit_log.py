"""`log.audit`, the audit log for a SIEM."""

import csv
import json
import os
import signal

import pytest

from harness.commands import command
from harness.devices import Device, issue_key, registry_gateway
from harness.gateway import Gateway
from harness.restores import audit_log, audited_gateway, back_up, lines_of, refused_restore, restore
from harness.upgrades import upgrade
from harness.waiting import wait_until

DROPPED = "sallyport_audit_lines_dropped_total"
FIELDS = ("id", "time", "actor", "action", "subject", "detail")


def actions_in(log):
    return [line["action"] for line in lines_of(log) if "id" in line]


@pytest.mark.usefixtures("either_database")
def test_the_log_has_the_entries_of_the_api_and_no_secret(lab):
    gateway = audited_gateway(lab)
    device = Device(gateway, user='é"rin')
    key = issue_key(gateway)["accessKey"]
    device.apply_action("lock")
    unlock_key = gateway.admin.api("POST", f"devices/{device.id}/unlock-key")["unlockKey"]
    # This one is rolled back after it has written its entry.
    enrolment = {"user": "ghost", "app": "app", "csr": "no request"}
    assert gateway.admin.request("POST", "/api/v1/devices", body=enrolment).status == 400
    gateway.admin.api("POST", "signing-keys")

    lines = lines_of(audit_log(lab))

    entries = gateway.admin.api("GET", "audit")["entries"][::-1]
    assert [{field: line[field] for field in FIELDS if field in line} for line in lines] == entries
    assert [line["commit"]["revision"] for line in lines] == list(range(1, len(lines) + 1))
    assert {line["node"].split()[1] for line in lines} == {gateway.address}
    text = audit_log(lab).read_text()
    assert [word for word in (key, unlock_key, "PRIVATE", "ghost") if word in text] == []
    assert audit_log(lab).stat().st_mode & 0o007 == 0


def test_the_log_follows_a_rotation_a_reload_and_an_upgrade(lab):
    gateway = audited_gateway(lab)
    log = audit_log(lab)
    backup = back_up(gateway)

    log.rename(f"{log}.2")
    gateway.process.signal(signal.SIGUSR1)
    wait_until(log.exists, "the new log")
    gateway.admin.api("POST", "users/anna/disable")
    gateway.reload()
    log.rename(f"{log}.1")
    gateway.reload()
    upgrade(gateway)
    gateway.admin.api("POST", "users/bob/disable")

    assert actions_in(log) == ["reload", "upgrade", "user.disable"]
    assert [item["subject"] for item in restore(gateway, backup, "--dry-run")["repeated"]] == ["anna", "bob"]


def test_a_time_without_the_log_is_a_gap(lab):
    gateway = audited_gateway(lab)
    backup = back_up(gateway)
    gateway.reload(log={"audit": "none"})
    gateway.admin.api("POST", "users/anna/disable")
    gateway.reload(log={"audit": str(audit_log(lab))})
    gateway.stop()

    assert actions_in(audit_log(lab)) == ["signing-key.new", "reload"]
    assert "the logs lack revisions 2 to 3" in refused_restore(gateway, backup)


def test_a_gateway_without_a_registry_logs_too(lab):
    log = lab.folder / "audit.log"
    gateway = Gateway(lab, log={"audit": str(log)})

    gateway.reload()
    gateway.stop()

    assert [(line["action"], line["actor"]) for line in lines_of(log)] == [("reload", "admin")]


def test_standard_output_serves_a_restore_and_gets_its_line(lab):
    output = lab.folder / "stdout"
    settings = {"log": {"audit": "stdout", "transactions": "stdout"}}
    with output.open("ab") as stdout:
        gateway = registry_gateway(lab, stdout=stdout, **settings)
        backup = back_up(gateway)
        gateway.client("h2").get("http://unlisted.test/")
        gateway.admin.api("POST", "users/anna/disable")
        gateway.stop()
        assert "there is no audit log to read" in refused_restore(gateway, backup)
        restore(gateway, backup, "--audit", output)
        registry_gateway(lab, stdout=stdout, **settings).stop()

    assert [line["action"] for line in lines_of(output) if "commit" in line][1:3] == ["user.disable", "restore"]
    assert restore(gateway, backup, "--audit", output)["gaps"] == []


def test_a_full_disk_costs_lines_and_no_action(lab):
    gateway = registry_gateway(lab, log={"audit": "/dev/full"})

    Device(gateway).apply_action("block")

    assert gateway.admin.metric(DROPPED) >= 4
    gateway.process.wait_for_output("cannot write the audit log")


def test_a_destination_that_nobody_reads_stalls_nothing(lab):
    pipe = lab.folder / "pipe"
    os.mkfifo(pipe)
    gateway = registry_gateway(lab, log={"audit": str(pipe)})

    # Their lines are several times what a pipe holds.
    gateway.admin.api("POST", "access-keys", {"users": [{"user": "erin"}] * 1000})
    device = Device(gateway)
    device.apply_action("block")

    assert device.view()["state"] == "blocked"


def test_csv_output_is_safe_to_open_in_a_spreadsheet(lab):
    gateway = registry_gateway(lab)
    keys = command(gateway.file, "access-key", "new", "=1+1", "@sum", "erin").stdout
    gateway.admin.api("POST", "users/%3D1%2B1/disable")

    rows = list(csv.DictReader(command(gateway.file, "audit", "--csv").stdout.splitlines()))

    entries = json.loads(command(gateway.file, "audit", "--json").stdout)["entries"]
    assert [(row["id"], row["action"]) for row in rows] == [(entry["id"], entry["action"]) for entry in entries]
    assert rows[0]["subject"] == "'=1+1"
    assert [row["user"] for row in csv.DictReader(keys.splitlines())] == ["'=1+1", "'@sum", "erin"]
