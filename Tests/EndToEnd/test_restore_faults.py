"""`sallyport restore` with logs that have gaps, and with registries that are in use, damaged or somebody else's."""

import gzip
from pathlib import Path

import pytest

from harness.devices import Device, database_of
from harness.processes import SALLYPORT, run
from harness.registry_sql import sql
from harness.restores import (
    audit_log,
    audited_gateway,
    back_up,
    items,
    lines_of,
    lose_registry,
    refused_restore,
    restore,
)
from harness.waiting import wait_until

LEAVERS = ["anna", "bob", "carl"]
DISABLED = {(name, "disabled") for name in LEAVERS}


def backup_and_leavers(lab):
    """Returns a stopped gateway and its backup. The log has one line from before that, and one for each leaver."""
    gateway = audited_gateway(lab)
    backup = back_up(gateway)
    for name in LEAVERS:
        gateway.admin.api("POST", f"users/{name}/disable")
    gateway.stop()
    return gateway, backup


def disabled_count(lab):
    return sql(lab, "SELECT count(*) FROM users WHERE is_disabled = 1")


@pytest.mark.usefixtures("either_database")
def test_a_gap_needs_force(lab):
    gateway, backup = backup_and_leavers(lab)
    log = audit_log(lab)
    first, anna, bob, carl = log.read_bytes().splitlines(keepends=True)

    for content, gap in [
        (b"", "revisions 2 to 4"),
        (first + anna + bob, "revision 4"),
        (first + anna + bob + carl[:-9], "revision 4"),
        (bob + carl, "revision 2"),
        (first + anna + anna + carl, "revision 3"),
    ]:
        log.write_bytes(content)
        assert f"the logs lack {gap}," in refused_restore(gateway, backup)
    assert disabled_count(lab) == 3

    report = restore(gateway, backup, "--force")
    assert items(report, "repeated") == DISABLED - {("bob", "disabled")}
    assert "forced: the logs lack revision 3" in lines_of(log)[-1]["detail"]


def test_without_the_registry_the_logs_must_speak_for_themselves(lab):
    gateway, backup = backup_and_leavers(lab)
    log = audit_log(lab)
    whole = log.read_bytes()
    lose_registry(lab)
    audited_gateway(lab, name="other.log").stop()

    assert "no line of the backup's registry" in refused_restore(
        gateway, backup, "--audit", audit_log(lab, "other.log")
    )
    for content in (whole[:-9], whole + bytes(100), gzip.compress(whole)[:-4]):
        log.write_bytes(content)
        assert "audit.log is cut short" in refused_restore(gateway, backup)
    log.unlink()
    (rotated := audit_log(lab, "audit.log.1")).write_bytes(whole.splitlines(keepends=True)[0])
    assert "audit.log is gone" in refused_restore(gateway, backup)
    rotated.write_bytes(b"[" + whole.replace(b"\n", b",") + b"]")
    assert "audit.log.1 has no audit line" in refused_restore(gateway, backup)
    rotated.unlink()
    log.write_bytes(whole)
    report = restore(gateway, backup, "--audit", log.parent)

    assert items(report, "repeated") == DISABLED
    assert "can't confirm that the logs are whole" in report["warnings"][0]


def test_rotated_compressed_and_resaved_logs_are_read(lab):
    gateway, backup = backup_and_leavers(lab)
    log = audit_log(lab)
    first, anna, bob, carl = log.read_bytes().splitlines(keepends=True)
    audit_log(lab, "audit.log.2.gz").write_bytes(gzip.compress(first + anna))
    audit_log(lab, "audit.log-20270102").write_bytes(b"\xef\xbb\xbf" + bob.replace(b"\n", b"\r\n") + carl[:20])
    log.write_bytes(carl.rstrip())

    assert "lack revisions 2 to 3" in refused_restore(gateway, backup, "--audit", log, "--audit", log)
    assert "cannot read" in refused_restore(gateway, backup, "--audit", lab.folder / "missing.log", "--force")
    assert items(restore(gateway, backup), "repeated") == DISABLED
    assert [line["action"] for line in lines_of(log)] == ["user.disable", "restore"]


def test_every_nodes_log_is_needed_and_their_order_is_kept(lab, postgres):
    lab.database = postgres.new_database(lab)
    first = audited_gateway(lab, name="first.log")
    second = audited_gateway(lab, name="second.log")
    logs = [audit_log(lab, "first.log"), audit_log(lab, "second.log")]
    device = Device(first, "name-0")
    backup = back_up(first)
    for number, node in enumerate([second, first, second, first]):
        node.admin.api("PATCH", f"users/name-{number}", {"name": f"name-{number + 1}"})
    later_backup = back_up(first, "later.db")
    second.admin.api("POST", f"devices/{device.id}/block")
    wait_until(lambda: device.view()["state"] == "blocked", "the block")
    second.stop()
    assert "is in use" in refused_restore(first, backup, "--force")
    first.stop()
    lose_registry(lab)

    # The first node has written nothing since that backup, but knows that the second has.
    assert "the logs lack revision" in refused_restore(first, later_backup)
    restore(first, backup, "--audit", logs[1], "--audit", logs[0])

    listed = audited_gateway(lab).admin.api("GET", f"devices/{device.id}")
    assert (listed["user"], listed["state"]) == ("name-4", "blocked")


@pytest.mark.usefixtures("either_database")
def test_a_second_restore_repeats_what_came_before_and_after_the_first(lab):
    gateway, backup = backup_and_leavers(lab)
    restore(gateway, backup)
    gateway = audited_gateway(lab)
    gateway.admin.api("POST", "users/dora/disable")
    gateway.stop()

    report = restore(gateway, backup)

    assert items(report, "repeated") == DISABLED | {("dora", "disabled")}
    if lab.database:
        assert sql(lab, f"SELECT count(*) FROM {report['replaced'].split()[-1]}.users") == 4
    else:
        assert restore(gateway, report["replaced"])["repeated"] == []
    assert disabled_count(lab) == 4


def test_a_role_that_may_make_no_schema_restores(lab, postgres):
    lab.database = postgres.new_database(lab)
    gateway, backup = backup_and_leavers(lab)
    lab.database.sql(f"ALTER DATABASE {lab.database.name} OWNER TO admin")

    result = run(SALLYPORT, "restore", backup, "--config", gateway.file, cwd=lab.folder)

    assert result.returncode == 0, result.stderr
    (kept,) = lab.folder.glob("sallyport.db.replaced-*")
    assert kept.name in result.stdout
    assert audited_gateway(lab).admin.api("GET", "disabled-users")["users"] == LEAVERS


def test_a_registry_in_use_is_refused_and_a_damaged_one_is_kept(lab):
    gateway = audited_gateway(lab)
    backup = back_up(gateway)
    gateway.admin.api("POST", "users/anna/disable")
    assert "is in use" in refused_restore(gateway, backup, "--force")
    with database_of(lab).open("r+b") as file:
        file.write(b"damaged " * 4096)
    assert "is in use" in refused_restore(gateway, backup, "--force")
    gateway.kill()

    report = restore(gateway, backup)

    assert Path(report["replaced"]).exists()
    assert audited_gateway(lab).admin.api("GET", "disabled-users")["users"] == ["anna"]


def test_a_bad_backup_changes_nothing(lab):
    gateway, backup = backup_and_leavers(lab)
    files = {file: file.read_bytes() for file in database_of(lab).parent.glob("*.db")}
    bad = lab.folder / "bad.db"

    assert "No such file" in refused_restore(gateway, bad, "--force")
    assert "is the registry itself" in refused_restore(gateway, database_of(lab), "--force")
    for content, message in [
        (b"", "holds no registry"),
        (b"text" * 99, "damaged"),
        (backup.read_bytes()[:9000], "damaged"),
    ]:
        bad.write_bytes(content)
        assert message in refused_restore(gateway, bad, "--force")

    assert {file: file.read_bytes() for file in files} == files
    assert list(database_of(lab).parent.glob("*.partial*")) == []


@pytest.mark.unsanitized(reason="the leak check does not work under strace")
def test_a_restore_that_is_killed_leaves_the_old_registry(lab):
    gateway, backup = backup_and_leavers(lab)
    audit_log(lab).unlink()
    killing = ["strace", "-f", "--trace=/^rename", "--inject=/^rename:error=EIO:signal=KILL"]

    result = run(*killing, SALLYPORT, "restore", backup, "--force", "--config", gateway.file)

    assert "killed by SIGKILL" in result.stderr
    assert audited_gateway(lab).admin.api("GET", "disabled-users")["users"] == LEAVERS


def test_a_node_of_an_earlier_release_is_seen_by_its_heartbeat(lab, postgres):
    lab.database = postgres.new_database(lab)
    gateway, backup = backup_and_leavers(lab)
    sql(lab, "INSERT INTO nodes VALUES ('old', '0.1', '', 1, 4000000000)")

    assert "is in use" in refused_restore(gateway, backup)
