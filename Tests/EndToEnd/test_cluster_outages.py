"""A cluster whose database goes away, and comes back."""

import signal

import pytest

from harness.assertions import assert_carries_both_ways, assert_refused, assert_revoked
from harness.channels import Channel
from harness.cluster import sender_via, start_nodes, via_node, wait_for_state
from harness.commands import command
from harness.configuration import STAFF_TOKEN, rule, write_configuration
from harness.devices import Device, authority, issue_key, registry_gateway, try_activation
from harness.origins import Nginx
from harness.postgres import PASSWORD, USER, Postgres
from harness.scripted import Listener
from harness.waiting import wait_until

HEALTHY = "sallyport_registry_healthy"


@pytest.fixture
def server(lab):
    """A PostgreSQL server of the test's own, which it may stop."""
    server = Postgres(lab)
    lab.database = server.new_database(lab)
    return server


@pytest.fixture
def database(lab, postgres):
    lab.database = postgres.new_database(lab)
    return lab.database


def test_proxying_goes_on_and_writes_are_refused_until_the_database_is_back(lab, server):
    origin = Listener(lab)
    first, second = start_nodes(lab, 2, servers=[rule(origin)])
    device = Device(first)
    stolen = Device(first)
    key = issue_key(first)["accessKey"]
    channel = Channel(device)
    events = channel.events()
    far_tunnel, far_peer = via_node(second, stolen).tunnel(origin)

    server.crash()

    first.admin.expect_metric(HEALTHY, 0)
    assert_carries_both_ways(*device.tunnel(origin))
    assert first.admin.get("/readyz").status == 200
    for refusal in try_activation(first, key), channel.request("POST", "notify"):
        assert (refusal.status, b"cannot use the registry postgres://127.0.0.1" in refusal.body) == (503, True)
    order = first.admin.request("POST", f"/api/v1/devices/{stolen.id}/block")
    assert (order.status, b"on this node alone" in order.body) == (503, True)
    assert_refused(first, stolen.client().try_tunnel(origin.authority), "device_blocked")

    server.start()

    assert_revoked(second, far_tunnel, far_peer, "blocked")
    for node in first, second:
        node.admin.expect_metric(HEALTHY, 1)
        node.process.wait_for_output("the registry works again")
        assert PASSWORD not in node.process.output
    assert try_activation(second, key).status == 200
    sender_via(second, channel).send(b"after")
    assert events.message() == (1, b"after")


def test_past_the_limit_and_before_the_first_reading_nobody_is_admitted(lab, server):
    origin = Listener(lab)
    web = Nginx(lab)
    settings = {"servers": [rule(origin, web)], "registry": {"outage_limit": "2s"}}
    (old,) = start_nodes(lab, 1, **settings)
    device = Device(old)
    tunnel, peer = device.tunnel(origin)

    server.crash()
    (new,) = start_nodes(lab, 1, **settings)
    upgrade = old.admin.request("POST", "/api/v1/upgrade")

    assert (upgrade.status, "only the old process has it" in old.process.output) == (409, True)
    assert_revoked(old, tunnel, peer, "can't read the registry")
    for node in old, new:
        assert [node.admin.get(path).status for path in ("/healthz", "/readyz")] == [200, 503]
        assert via_node(node, device).call("GET", "configuration").status == 503
        for client in via_node(node, device).client(), node.client("h2", certificate=None, token=STAFF_TOKEN):
            assert_refused(node, client.get(web.url()), "registry_unavailable")
    early = via_node(new, device).client()

    server.start()

    for node in old, new:
        wait_for_state(via_node(node, device), "active")
        assert node.admin.get("/readyz").status == 200
    assert early.get(web.url()).status == 200


def test_a_database_that_falls_silent_is_given_up_on(lab, server):
    origin = Nginx(lab)
    (node,) = start_nodes(lab, 1, servers=[rule(origin)])
    device = Device(node)

    server.signal_backends(signal.SIGSTOP)
    try:
        assert device.client().get(origin.url()).status == 200
        node.process.wait_for_output("has not answered for 10 seconds")
        assert node.admin.request("POST", "/api/v1/access-keys", body={"user": "erin"}).status == 503
    finally:
        server.signal_backends(signal.SIGCONT)

    node.admin.expect_metric(HEALTHY, 1)


def test_a_node_that_was_cut_off_catches_up(lab, database):
    origin = Listener(lab)
    near, cut_off = start_nodes(lab, 2, servers=[rule(origin)])
    stolen = Device(near)
    channel = Channel(Device(cut_off))
    events = channel.events()
    tunnel, peer = via_node(cut_off, stolen).tunnel(origin)

    cut_off.process.freeze()
    try:
        database.sql(f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE usename = '{USER}'")
        stolen.apply_action("block")
        sender_via(near, channel).send(b"missed")
    finally:
        cut_off.process.thaw()

    assert_revoked(cut_off, tunnel, peer, "blocked")
    assert events.message() == (1, b"missed")


def test_a_restored_database_replaces_what_a_node_remembers(lab, database):
    origin = Nginx(lab)
    (node,) = start_nodes(lab, 1, servers=[rule(origin)])
    kept = Device(node)
    dump = database.dump()
    lost = Device(node)

    # Its revision is ahead, as if other nodes had written since the restore.
    database.sql(f"BEGIN; DROP SCHEMA sallyport CASCADE; {dump}; UPDATE sallyport.revision SET number = 99; COMMIT")

    wait_until(lambda: lost.call("GET", "configuration").status == 403, "the lost device to be forgotten")
    assert kept.client().get(origin.url()).status == 200


def test_the_password_comes_from_a_file(lab, database):
    (lab.folder / "password").write_bytes(b"\xef\xbb\xbf" + PASSWORD.encode() + b"\r\n")

    gateway = registry_gateway(lab, {"database": database.url_with(""), "password_file": str(lab.folder / "password")})

    assert Device(gateway).view()["state"] == "active"


FAULTS = {
    "password": (lambda database: database.url_with(":wrong-secret"), "password authentication failed"),
    "name": (lambda database: database.url + "_2", "does not exist"),
    "encoding": (lambda database: database.server.new_database(database.server.lab, "ENCODING LATIN1").url, "UTF8"),
    "stranger": (lambda database: database.sql("CREATE SCHEMA sallyport CREATE TABLE x ()") or database.url, "no reg"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_database_that_answers_but_cannot_be_used_stops_the_start(lab, database, fault):
    url, complaint = FAULTS[fault]
    file = write_configuration(lab, registry={"database": url(database), "ca": authority(lab)})

    results = [command(file, verb) for verb in ("serve", "check")]

    assert (results[0].returncode, complaint in results[0].stderr) == (1, True)
    said = "".join(result.stdout + result.stderr for result in results)
    assert PASSWORD not in said
    assert "wrong-secret" not in said


def test_a_later_format_is_refused(lab, database):
    gateway = registry_gateway(lab)
    gateway.stop()
    database.sql("UPDATE format SET version = 99")

    result = command(gateway.file, "serve")

    assert (result.returncode, "has format 99" in result.stderr) == (1, True)
