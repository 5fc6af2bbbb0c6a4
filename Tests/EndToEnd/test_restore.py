"""`sallyport restore` takes away again what was taken away since the backup. Tests/Registry has the finer cases."""

import shutil
import time
from pathlib import Path

import pytest

from harness.assertions import assert_refused
from harness.commands import command
from harness.configuration import STAFF_TOKEN, rule
from harness.devices import Device, call, database_of, issue_key, try_activation
from harness.origins import Nginx
from harness.registry_sql import sql
from harness.restores import audit_log, audited_gateway, back_up, items, lines_of, lose_registry, restore
from harness.scim import SCIMClient, operation, references, scim_section
from harness.users import rfc3339, user_command


def status_of(device, origin):
    return device.client().get(origin.url()).status


@pytest.mark.usefixtures("either_database")
def test_no_leaver_is_let_back_in(lab):
    origin = Nginx(lab)
    servers = [rule(origin, **{"except": "group:interns"})]
    gateway = audited_gateway(lab, servers=servers)
    names = ["stays", "blocked", "locked", "wiped", "disabled", "deleted", "ended", "moved", "intern", "regrouped"]
    devices = {name: Device(gateway, name) for name in names}
    unused = issue_key(gateway, "stays")["accessKey"]
    sql(lab, "INSERT INTO sessions VALUES ('hash', 'portal', 'somebody', 1, 4000000000, NULL)")
    devices["locked"].apply_action("lock")
    unlock_key = gateway.admin.api("POST", f"devices/{devices['locked'].id}/unlock-key")["unlockKey"]
    backup = back_up(gateway)
    original = backup.read_bytes()

    devices["blocked"].apply_action("block")
    devices["wiped"].apply_action("wipe")
    for name in ("disabled", "tina"):
        gateway.admin.api("POST", f"users/{name}/disable")
    gateway.admin.api("DELETE", "users/deleted")
    gateway.admin.api("PATCH", "users/ended", {"until": rfc3339(time.time() - 1)})
    gateway.admin.api("PUT", "users/moved/groups", {"groups": ["sales"]})
    gateway.admin.api("PUT", "users/regrouped/groups", {"groups": ["staff", "sales"]})
    gateway.admin.api("PATCH", "users/intern/groups", {"add": ["interns"]})
    later = Device(gateway, "stays")
    devices["stolen"] = Device(gateway, "newcomer")
    devices["stolen"].apply_action("wipe")
    withdrawn = gateway.admin.api("GET", "audit")["entries"][-1]["subject"]
    gateway.admin.api("POST", "signing-keys?withdraw=true")
    gateway.kill()
    lose_registry(lab)

    report = restore(gateway, backup)

    gateway = audited_gateway(lab, *devices.values(), servers=servers)
    assert [name for name, device in devices.items() if status_of(device, origin) == 200] == ["stays", "regrouped"]
    assert [devices[name].view()["state"] for name in ("wiped", "stolen")] == ["wiped", "wiped"]
    assert gateway.admin.request("GET", f"/api/v1/devices/{later.id}").status == 404
    token = gateway.client("h2", certificate=None, token=STAFF_TOKEN)
    assert_refused(gateway, token.get(origin.url()), "user_disabled")
    assert try_activation(gateway, unused, user="stays").status == 403
    assert call(devices["locked"].client(), "POST", "unlock", {"unlockKey": unlock_key}).whole_response().status == 403
    assert report["voided"] == {"accessKeys": 1, "unlockKeys": 1, "sessions": 1}
    assert sql(lab, "SELECT count(*) FROM sessions") == 0
    assert items(report, "notRepeated") == {
        (later.id, "of stays: is unknown, and must be activated again"),
        ("moved", "is not in sales"),
        ("regrouped", "is not in sales"),
    }
    new_key, entry, *earlier = gateway.admin.api("GET", "audit")["entries"]
    assert (new_key["action"], entry["action"], entry["subject"]) == ("signing-key.new", "restore", str(backup))
    assert new_key["subject"] != withdrawn
    assert sql(lab, "SELECT count(*) FROM signing_keys") == 1
    assert "device.block" in [each["action"] for each in earlier]
    assert [line["id"] for line in lines_of(audit_log(lab)) if line["action"] == "restore"] == [entry["id"]]
    assert backup.read_bytes() == original


def test_what_a_directory_took_away_stays_away(lab):
    origin = Nginx(lab)
    settings = {"servers": [rule(origin, allow="group:hr")], "directory": scim_section(lab)}
    gateway = audited_gateway(lab, **settings)
    scim = SCIMClient(gateway)
    users = {name: scim.add_user(name) for name in ("stays", "inactive", "removed", "reused", "renamed")}
    group = scim.add_group("hr", *users.values())
    devices = {name: Device(gateway, name, groups=()) for name in users}
    backup = back_up(gateway)

    scim.patch(users["inactive"], operation("replace", "active", False))
    scim.patch(group, operation("remove", "members", references(users["removed"])))
    scim.delete(users["reused"])
    scim.patch(group, operation("add", "members", references(scim.add_user("reused"))))
    scim.patch(users["renamed"], operation("replace", "userName", "married"))
    gateway.stop()
    restore(gateway, backup)

    gateway = audited_gateway(lab, *devices.values(), **settings)
    assert [name for name, device in devices.items() if status_of(device, origin) == 200] == ["stays", "renamed"]
    scim = SCIMClient(gateway)
    assert scim.get(users["renamed"])["userName"] == "married"
    scim.patch(group, operation("add", "members", references(scim.add_user("reused"))))
    assert status_of(Device(gateway, "reused", groups=()), origin) == 200
    assert status_of(devices["reused"], origin) == 403


def test_a_dry_run_tells_what_would_happen_beside_a_gateway(lab):
    gateway = audited_gateway(lab)
    device = Device(gateway)
    backup = back_up(gateway)
    device.apply_action("block")
    device.apply_action("unblock")
    files = set(database_of(lab).parent.iterdir())

    result = command(gateway.file, "restore", backup, "--dry-run")

    assert (result.returncode, result.stderr) == (0, "")
    assert f"Taken away again:\n  device {device.id}  of erin: blocked\n" in result.stdout
    assert f"not repeated:\n  device {device.id}  of erin: stays blocked\n" in result.stdout
    assert set(database_of(lab).parent.iterdir()) == files
    assert device.view()["state"] == "active"


def test_a_block_that_could_not_be_saved_is_repeated(lab, postgres):
    lab.database = postgres.new_database(lab)
    gateway = audited_gateway(lab)
    device = Device(gateway)
    backup = back_up(gateway)
    lose_registry(lab)
    assert gateway.admin.request("POST", f"/api/v1/devices/{device.id}/block").status == 503
    gateway.stop()

    restore(gateway, backup)

    audited_gateway(lab, device)
    assert device.view()["state"] == "blocked"


@pytest.mark.usefixtures("either_database")
@pytest.mark.parametrize("number", [1, 2])
def test_a_backup_from_before_an_upgrade(lab, number):
    backup = Path(__file__).parent / f"fixtures/registry-{number}.db"
    database_of(lab).parent.mkdir(parents=True)
    shutil.copy(backup, database_of(lab))
    if lab.database:
        settings = lab.folder / "migrate.yaml"
        settings.write_text(f"registry: {{database: '{lab.database.url}'}}")
        assert command(settings, "migrate", database_of(lab)).returncode == 0
    gateway = audited_gateway(lab)
    user_command(gateway, "groups", "active", "--remove", "staff")
    gateway.admin.api("PATCH", "users/active", {"name": "married"})
    gateway.admin.api("DELETE", "users/locked")
    expected = gateway.admin.api("GET", "devices")
    gateway.stop()

    restore(gateway, backup)

    assert audited_gateway(lab).admin.api("GET", "devices") == expected
