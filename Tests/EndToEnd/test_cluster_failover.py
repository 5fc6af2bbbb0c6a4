"""A cluster whose database has a standby, or has no free connection."""

import pytest

from harness.assertions import assert_revoked
from harness.channels import Channel
from harness.cluster import sender_via, start_nodes, via_node, wait_for_state
from harness.commands import command
from harness.configuration import rule, write_configuration
from harness.devices import Device, authority, issue_key, registry_gateway
from harness.postgres import PASSWORD, Postgres
from harness.scripted import Listener
from harness.waiting import wait_until


class Pair:
    """A primary and its standby, with a URL that names both."""

    def __init__(self, lab):
        self.primary = Postgres(lab)
        database = self.primary.new_database(lab)
        self.standby = Postgres(lab, standby_of=self.primary)
        self.url = database.url.replace(f"/{database.name}", f",127.0.0.1:{self.standby.port}/{database.name}")

    def wait_for_replay(self):
        position = self.primary.sql("SELECT pg_current_wal_lsn()")
        wait_until(lambda: self.standby.sql(f"SELECT pg_last_wal_replay_lsn() >= '{position}'") == "t", "the standby")

    def promote(self):
        assert self.standby.sql("SELECT pg_promote()") == "t"


def wait_for_readiness(node, status):
    wait_until(lambda: node.admin.get("/readyz").status == status, f"/readyz to give {status}")


def test_a_node_that_starts_beside_only_a_standby_waits_for_its_promotion(lab):
    pair = Pair(lab)
    pair.primary.crash()
    wrong = write_configuration(lab, registry={"database": pair.url.replace(PASSWORD, "wrong"), "ca": authority(lab)})

    node = registry_gateway(lab, {"database": pair.url})

    assert node.admin.get("/readyz").status == 503
    assert command(wrong, "serve").returncode == 1
    pair.promote()
    wait_for_readiness(node, 200)
    assert Device(node).view()["state"] == "active"


def test_a_node_that_finds_no_free_connection_waits_for_one(lab, postgres):
    lab.database = postgres.new_database(lab)
    postgres.sql(f"ALTER DATABASE {lab.database.name} CONNECTION LIMIT 0")

    node = registry_gateway(lab)

    node.process.wait_for_output("too many connections")
    assert node.admin.get("/readyz").status == 503
    postgres.sql(f"ALTER DATABASE {lab.database.name} CONNECTION LIMIT -1")
    wait_for_readiness(node, 200)


def test_nodes_leave_a_fenced_primary_for_the_promoted_standby(lab):
    pair = Pair(lab)
    origin = Listener(lab)
    near, far = start_nodes(lab, 2, servers=[rule(origin)], registry={"database": pair.url})
    impatient = registry_gateway(lab, {"database": pair.url, "outage_limit": "2s"})
    stolen = Device(near)
    channel = Channel(Device(far))
    events = channel.events()
    tunnel, peer = via_node(far, stolen).tunnel(origin)

    pair.primary.sql("ALTER SYSTEM SET default_transaction_read_only = on; SELECT pg_reload_conf()")

    wait_for_readiness(impatient, 503)
    far.admin.expect_metric("sallyport_registry_healthy", 0)
    pair.wait_for_replay()
    pair.promote()
    wait_for_readiness(impatient, 200)
    near.admin.expect_metric("sallyport_registry_healthy", 1)
    stolen.apply_action("block")
    assert_revoked(far, tunnel, peer, "blocked")
    wait_for_state(via_node(impatient, stolen), "blocked")
    # The first may be found by reading everything anew, but the second needs a notice from the new primary.
    for number in 1, 2:
        sender_via(near, channel).send(b"moved")
        assert events.message() == (number, b"moved")


@pytest.mark.parametrize(("setting", "used"), [("off", "on"), ("local", "on"), ("remote_apply", "remote_apply")])
def test_commits_wait_for_the_standby_whatever_the_default(lab, postgres, setting, used):
    lab.database = postgres.new_database(lab)
    postgres.sql(f"ALTER DATABASE {lab.database.name} SET synchronous_commit = {setting}")
    node = registry_gateway(lab)
    lab.database.sql("ALTER TABLE access_keys ADD setting TEXT DEFAULT current_setting('synchronous_commit')")

    issue_key(node)

    assert lab.database.sql("SELECT setting FROM access_keys") == used


@pytest.mark.parametrize(
    ("place", "warns"),
    [
        ("db.corp.test/a", True),
        ("db.corp.test/a?sslmode=disable", True),
        ("127.0.0.1,192.0.2.1/a?sslmode=prefer", True),
        ("localhost/a?hostaddr=192.0.2.1", True),
        ("db.corp.test/a?sslmode=verify-full", False),
        ("db.corp.test/a?gssencmode=require", False),
        ("localhost,127.0.0.1,[::1]/a", False),
        ("/a?host=/run/postgresql", False),
    ],
)
def test_check_warns_of_a_plaintext_connection_to_another_machine(lab, place, warns):
    file = write_configuration(lab, registry={"database": f"postgres://a:secret@{place}", "ca": authority(lab)})

    result = command(file, "check")

    said = result.stdout + result.stderr
    assert (result.returncode, "plaintext" in said, "secret" in said) == (0, warns, False)
