"""The released program beside this one: on one PostgreSQL database, and handing an SQLite file over."""

import shutil

import pytest

from harness.assertions import assert_carries_both_ways, assert_revoked
from harness.cluster import via_node, wait_for_state
from harness.commands import command
from harness.configuration import rule
from harness.devices import APP, Device, issue_key, registry_gateway, try_activation
from harness.governed import GovernedDevice, set_policy
from harness.processes import REPOSITORY, SALLYPORT, run
from harness.scripted import Listener
from harness.stores import PASSWORD
from harness.upgrades import LONG_DRAIN, upgrade
from harness.users import refused_user_command, user_command
from harness.waiting import wait_until

# Scripts/build-release.sh makes it.
RELEASED = REPOSITORY / ".build/released/.build/debug/sallyport"


def test_a_rolling_upgrade(lab, postgres):
    lab.database = postgres.new_database(lab)
    origin = Listener(lab)
    old = registry_gateway(lab, servers=[rule(origin)], binary=RELEASED)
    early = Device(old, "early")
    early_tunnel = early.tunnel(origin)
    new = registry_gateway(lab, servers=[rule(origin)])

    late = Device(old, "late")
    fresh = Device(new, "fresh")
    assert try_activation(old, issue_key(new)["accessKey"]).status == 200
    assert try_activation(new, issue_key(old, "other")["accessKey"], user="other").status == 200
    for device in (early, late, fresh):
        for node in (old, new):
            assert_carries_both_ways(*via_node(node, device).tunnel(origin))
            via_node(node, device).renew()
    assert "all nodes are upgraded" in refused_user_command(new, "add", "ann", "--until", "2100-01-01")

    old.admin.api("PUT", "users/late/groups", {"groups": ["hr"]})
    user_command(new, "disable", "fresh")
    wait_for_state(via_node(old, fresh), "user_disabled")
    assert_carries_both_ways(*early_tunnel)
    user_command(new, "groups", "early", "--group", "ops")
    assert early_tunnel[0].read_until_closed() == b""

    old.stop()
    wait_until(lambda: command(new.file, "user", "add", "ann").returncode == 0, "the old node to count as gone", 0.5)
    assert [user_command(new, "show", user)["groups"] for user in ("early", "late")] == [["ops"], ["hr"]]


@pytest.mark.parametrize(
    ("change", "cause"),
    [(["groups", "erin", "--remove", "staff"], "does not allow"), (["until", "erin", "2000-01-01"], "disabled")],
)
def test_a_released_process_that_drains_follows_changes_to_users(lab, change, cause):
    origin = Listener(lab)
    program = shutil.copy(RELEASED, lab.folder / "sallyport")
    gateway = registry_gateway(lab, servers=[rule(origin)], timeouts=LONG_DRAIN, binary=program)
    tunnel, peer = Device(gateway).tunnel(origin)
    program.unlink()
    shutil.copy(SALLYPORT, program)
    upgrade(gateway)
    assert user_command(gateway, "show", "erin")["groups"] == ["staff"]
    assert_carries_both_ways(tunnel, peer)

    user_command(gateway, *change)

    assert_revoked(gateway, tunnel, peer, cause)


def test_the_released_client_is_told_to_update_and_its_store_opens_whole_under_a_policy(lab):
    gateway = registry_gateway(lab)
    device = GovernedDevice(gateway, is_new=True)

    def released(*words, stdin=""):
        return run("env", f"SALLYPORT_PASSWORD={PASSWORD}", RELEASED, *words, "--store", device.folder, stdin=stdin)

    where = ["--gateway", f"https://{gateway.address}", "--proxy-cacert", lab.pki.certificate("gateway-ca")]
    released("activate", *where, "--user", "erin", "--key", device.access_key, "--app", APP).check_returncode()
    released("store", "put", "note", stdin="kept").check_returncode()

    set_policy(gateway, min_length=10, max_attempts=3, recovery=True)
    assert "this version may not be used; see https://" in released("fetch", "https://app.test/").stderr
    assert (device.is_authorized(), device.run("store", "cat", "note").stdout) == (True, "kept")
    assert "the store has format 2" in released("store", "cat", "note").stderr

    set_policy(gateway)
    assert (device.is_authorized(), released("store", "cat", "note").stdout) == (True, "kept")
