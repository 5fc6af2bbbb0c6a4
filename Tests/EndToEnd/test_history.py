"""The registry keeps who reached or was refused which server, and `report` tells it."""

import csv
import datetime
import ssl
import time

import pytest

from harness.assertions import assert_delivered
from harness.clock import DAY, ShiftedClock
from harness.cluster import start_nodes, via_node
from harness.commands import command, json_output
from harness.configuration import on_loopback, rule, token_entry
from harness.devices import APP, Device, authority, database_of, registry_gateway
from harness.gateway import Gateway
from harness.origins import GREETING, NAME, ClosedPort, Nginx
from harness.registry_sql import sql
from harness.scripted import Listener
from harness.streams import TLSStream
from harness.termination import client_inside, terminating_gateway
from harness.udp import Flow, UdpServer, udp_rule
from harness.waiting import wait_until

ALICE = "alice@corp.example"
PAYROLL = "payroll.test"


def counts(gateway, *options):
    rows = json_output(gateway, "report", *options)["access"]
    return {(row["user"], row["server"], row["outcome"]): row["count"] for row in rows}


def incidents(gateway, query):
    return gateway.admin.api("GET", f"incidents?{query}")["incidents"]


@pytest.mark.usefixtures("either_database")
def test_a_report_says_who_reached_and_who_was_refused_also_after_a_restart(lab):
    origin, closed = Nginx(lab), ClosedPort(lab)
    payroll = f"{PAYROLL}:{origin.port}"
    servers = [rule(origin, closed), rule(origin, host=PAYROLL, allow="group:hr")]
    gateway = registry_gateway(lab, servers=servers, dns=on_loopback(NAME, PAYROLL))
    anna, ben = Device(gateway, "Anna", ["staff", "hr"]), Device(gateway, "ben")
    for _ in range(3):
        anna.client().get(origin.url(host=PAYROLL.upper()))
    refusal = ben.client().get(origin.url(host=PAYROLL))
    ben.client().get(closed.url())
    gateway.stop()
    gateway = registry_gateway(lab, servers=servers)

    assert counts(gateway, "--server", PAYROLL) == {("Anna", payroll, "ok"): 3, ("ben", payroll, "not_allowed"): 1}
    assert counts(gateway, "--outcome", "failed") == {("ben", closed.authority, "connection_refused"): 1}
    assert counts(gateway, "--server", f"{PAYROLL}:1") == {}
    (row,) = json_output(gateway, "report", "--user", "anna", "--by", "device")["access"]
    assert (row["device"], row["app"], row["bytesReceived"]) == (anna.id, APP, 3 * len(GREETING))
    assert row["first"] <= row["last"]
    assert row["meanWait"] > 0
    by_server = {row["server"]: row for row in json_output(gateway, "report", "--by", "server")["servers"]}
    assert (by_server[payroll]["count"], by_server[payroll]["refused"]) == (4, 1)
    assert by_server[closed.authority]["lastFailure"]["outcome"] == "connection_refused"
    assert payroll in command(gateway.file, "report").stdout

    reference = refusal.headers["sallyport-id"]
    (incident,) = incidents(gateway, f"reference={reference[:8].upper()}")
    assert (incident["id"], incident["kind"], incident["record"]["groups"]) == (reference, "refused", ["staff"])
    assert [each["server"] for each in incidents(gateway, "user=BEN&kind=failed")] == [closed.authority]
    assert [each["id"] for each in incidents(gateway, f"server={PAYROLL}")] == [reference]


def test_an_open_tunnel_is_saved_without_being_asked_for_and_outlasts_a_crash(lab):
    origin = Listener(lab)
    gateway = registry_gateway(lab, servers=[rule(origin)])
    tunnel, peer = Device(gateway).tunnel(origin)
    assert_delivered(tunnel, peer, b"SSH-2.0-client\r\n")

    wait_until(lambda: sql(lab, "SELECT max(bytes_sent) FROM history_totals") == 16, "the periodic save", 0.2)
    gateway.kill()

    assert counts(registry_gateway(lab)) == {("erin", origin.authority, "ok"): 1}


def test_a_terminated_tunnel_counts_by_its_requests_and_udp_by_its_own_port(lab):
    origin, server = Nginx(lab, "https"), UdpServer(lab)
    registry = {"database": str(database_of(lab)), "ca": authority(lab)}
    gateway = terminating_gateway(lab, rule(origin), registry=registry)
    inside = client_inside(gateway.client("h2"), origin, "h2")
    for _ in range(2):
        inside.get(origin.url())
    gateway.reload(servers=[udp_rule(server)])
    Flow(gateway.client("h2"), server.port)

    assert counts(gateway) == {(ALICE, origin.authority, "ok"): 2, (ALICE, f"{NAME}:{server.port}/udp", "ok"): 1}
    assert len(counts(gateway, "--server", f"{NAME}:{server.port}/udp")) == 1


def test_all_nodes_add_to_one_history(lab, postgres):
    lab.database = postgres.new_database(lab)
    origin = Nginx(lab)
    nodes = start_nodes(lab, 3, servers=[rule(origin)])
    device = Device(nodes[0])
    for node in nodes * 2:
        via_node(node, device).client().get(origin.url())
    for node in nodes[1:]:
        node.terminate()
    for node in nodes[1:]:
        node.stop()

    assert counts(nodes[0]) == {("erin", origin.authority, "ok"): 6}


@pytest.mark.unsanitized(reason="it preloads a library")
@pytest.mark.usefixtures("either_database")
def test_days_are_kept_apart_and_expire(lab):
    origin, clock = Nginx(lab), ShiftedClock(lab)
    settings = {"servers": [rule(origin)], "environment": clock.environment, "history": {"retention": "10d"}}
    # The days are set from their noon, so that the test never runs across midnight.
    now = int(time.time())
    noon = DAY // 2 - now % DAY
    first, second = (datetime.date(1970, 1, 1) + datetime.timedelta(now // DAY + days) for days in (1, 6))
    for days, requests in (1, 1), (6, 2):
        clock.set(noon + days * DAY)
        gateway = registry_gateway(lab, **settings)
        for _ in range(requests):
            gateway.client("h2").get(origin.url())
        if days == 1:
            gateway.stop()
    key = (ALICE, origin.authority, "ok")

    days = json_output(gateway, "report", "--by", "day")["days"]
    assert [(row["day"], row["count"]) for row in days] == [(str(first), 1), (str(second), 2)]
    assert counts(gateway, "--since", "2d") == {key: 2}
    assert counts(gateway, "--since", str(first), "--until", str(first)) == {key: 1}

    gateway.stop()
    clock.set(noon + 12 * DAY)
    gateway = registry_gateway(lab, **settings)
    wait_until(lambda: counts(gateway, "--since", "400d") == {key: 2}, "the first day to expire", 0.1)


def test_what_could_not_be_saved_is_saved_later_and_once(lab, postgres):
    lab.database = postgres.new_database(lab)
    origin = Nginx(lab)
    gateway = registry_gateway(lab, servers=[rule(origin)])
    lab.database.sql("ALTER TABLE history_totals ADD CONSTRAINT broken CHECK (count < 0)")
    gateway.client("h2").get(origin.url())
    assert counts(gateway) == {}
    gateway.process.wait_for_output("the history can't be saved")

    lab.database.sql("ALTER TABLE history_totals DROP CONSTRAINT broken")
    gateway.client("h2").get(origin.url())

    assert counts(gateway) == {(ALICE, origin.authority, "ok"): 2}


def test_refused_names_are_bounded_and_still_counted(lab):
    origin = Nginx(lab)
    gateway = registry_gateway(lab, servers=[rule(origin), rule(origin, host=PAYROLL, allow="group:hr")])
    client = gateway.client("h2")
    for number in range(150):
        client.get(f"http://n{number}.test/")
    assert len(counts(gateway)) == 101
    client.get(origin.url(host=PAYROLL))
    client.get(origin.url())

    assert counts(gateway)[ALICE, "(unlisted)", "not_allowed"] == 50
    assert counts(gateway, "--server", PAYROLL) == {(ALICE, PAYROLL, "not_allowed"): 1}
    assert counts(gateway, "--outcome", "reached") == {(ALICE, origin.authority, "ok"): 1}


def test_use_is_reported_by_app_version_and_system(lab):
    origin = Nginx(lab)
    gateway = registry_gateway(lab, servers=[rule(origin)])
    claims = [("anna", "1.0", "Debian 12"), ("anna", "2.0", "Debian 13"), ("ben", "2.0", "Debian 13")]
    for user, version, system in claims:
        client = Device(gateway, user, appVersion=version, os=system).client()
        client.get(origin.url())
        client.get("http://elsewhere.test/")

    def use(grouping, name):
        rows = json_output(gateway, "report", "--by", grouping)[name]
        return [(row[grouping], row["users"], row["devices"], row["count"]) for row in rows]

    assert use("app", "apps") == [(APP, 2, 3, 3)]
    assert use("version", "versions") == [("1.0", 1, 1, 1), ("2.0", 2, 2, 2)]
    assert use("os", "systems") == [("Debian 12", 1, 1, 1), ("Debian 13", 2, 2, 2)]


def test_a_renamed_users_history_is_found_by_the_new_name(lab):
    origin = Nginx(lab)
    gateway = registry_gateway(lab, servers=[rule(origin)])
    client = Device(gateway, "anna.berg").client()
    client.get(origin.url())
    assert counts(gateway)
    client.get("http://elsewhere.test/")

    json_output(gateway, "user", "rename", "anna.berg", "anna.lind")

    assert [(user, outcome) for user, _, outcome in counts(gateway, "--user", "anna.lind")] == [
        ("anna.berg", "ok"),
        ("anna.berg", "not_allowed"),
    ]
    assert [each["user"] for each in incidents(gateway, "user=anna.lind")] == ["anna.berg"]


def test_a_blocked_devices_other_names_do_not_hide_its_attempt_on_a_listed_server(lab):
    origin = Nginx(lab)
    gateway = registry_gateway(lab, servers=[rule(origin)])
    device = Device(gateway)
    device.apply_action("block")
    for number in range(101):
        device.client("http/1.1").get(f"http://n{number}.test/")
    assert len(counts(gateway)) == 101

    device.client().get(origin.url())

    assert counts(gateway, "--server", NAME) == {("erin", NAME, "device_blocked"): 1}


def test_a_device_that_distrusts_the_termination_ca_leaves_an_incident(lab):
    origin = Nginx(lab, "https")
    gateway = terminating_gateway(lab, rule(origin), registry={"database": str(database_of(lab)), "ca": authority(lab)})
    with pytest.raises(ssl.SSLCertVerificationError):
        TLSStream(tunnel := gateway.client("h2").tunnel(origin.authority), ssl.create_default_context(), NAME)
    tunnel.finish()
    gateway.record()

    assert [(each["kind"], each["user"]) for each in incidents(gateway, "")] == [("failed", ALICE)]
    assert counts(gateway) == {(ALICE, origin.authority, "client_closed"): 1}
    assert json_output(gateway, "report", "--by", "server")["servers"] == []


def test_csv_keeps_a_name_that_looks_like_a_formula_as_text(lab):
    origin = Nginx(lab)
    name = '=HYPERLINK("http://x.test", "a")'
    gateway = registry_gateway(lab, servers=[rule(origin)], clients={"tokens": [token_entry("secret", name)]})
    gateway.client("h2", certificate=None, token="secret").get(origin.url())

    (row,) = csv.DictReader(command(gateway.file, "report", "--csv").stdout.splitlines())

    assert (row["user"], row["server"], row["outcome"], row["count"]) == (f"'{name}", origin.authority, "ok", "1")


def test_a_report_that_cannot_be_made_says_why(lab):
    gateway = registry_gateway(lab)
    problems = {
        ("--since", "last month"): "The since must be a date",
        ("--since", "2031-01-02", "--until", "2031-01-01"): "first day is after its last",
        ("--server", "*.test"): "The server must be a host",
        ("--user", ""): "--user needs a value",
        ("--by", "os", "--server", NAME): "not kept for each server",
        ("--csv", "--json"): "not both",
    }
    for options, problem in problems.items():
        result = command(gateway.file, "report", *options)
        assert (result.returncode, problem in result.stderr) == (2, True), result.stderr

    gateway.reload(history="off")
    assert "history: off" in command(gateway.file, "report").stderr
    assert "without a registry" in command(Gateway(lab).file, "report").stderr
