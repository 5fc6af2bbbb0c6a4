"""The admin listener."""

import pytest

from harness.assertions import assert_ends_cleanly, last_attempt
from harness.configuration import ADMIN_TOKEN, STAFF_TOKEN, rule
from harness.gateway import Gateway
from harness.origins import Nginx
from harness.scripted import Listener
from harness.streams import SocketStream

TRANSACTIONS = "sallyport_transactions_total"
PHASES = "sallyport_phase_duration_seconds"


def paths_of(records):
    return [last_attempt(record)["request"]["url"].removeprefix("http://unlisted.test") for record in records]


@pytest.mark.parametrize(("path", "status"), [("/healthz", 200), ("/readyz", 200), ("/metrics", 200), ("/absent", 404)])
def test_open_paths_need_no_token(lab, path, status):
    assert Gateway(lab).admin.get(path).status == status


def test_tasks_are_counted_by_kind_rule_and_outcome(lab, protocol):
    web = Nginx(lab)
    plain = Listener(lab)
    gateway = Gateway(lab, servers=[rule(web, plain)], deny="denied.test")
    client = gateway.client(protocol)

    client.get(web.url())
    client.get(web.url("/absent"))
    client.get("http://unlisted.test/")
    client.try_tunnel("denied.test:443")
    assert_ends_cleanly(client.tunnel(plain.authority), plain.accept())

    gateway.admin.expect_metric(TRANSACTIONS, 5)
    assert gateway.admin.metric(TRANSACTIONS, kind="request", rule="app.test", outcome="ok") == 2
    assert gateway.admin.metric(TRANSACTIONS, kind="request", rule="none", outcome="not_allowed") == 1
    assert gateway.admin.metric(TRANSACTIONS, kind="tunnel", rule="deny", outcome="not_allowed") == 1
    assert gateway.admin.metric(TRANSACTIONS, kind="tunnel", rule="app.test", outcome="ok") == 1


def test_the_histogram_holds_each_phase_that_happened(lab):
    origin = Nginx(lab, "https")
    lab.dns.publish("wiki.app.test", "127.0.0.1")
    gateway = Gateway(lab, servers=[rule(origin, host="*.app.test", networks="127.0.0.0/8")])
    client = gateway.client("h2")
    admin = gateway.admin

    for _ in range(3):
        client.get(origin.url(host="wiki.app.test"))

    admin.expect_metric(TRANSACTIONS, 3)
    counts = {"dns": 1, "connect": 1, "tls": 1, "request": 3, "wait": 3, "response": 3, "total": 3}
    assert {phase: admin.metric(f"{PHASES}_count", rule="*.app.test", phase=phase) for phase in counts} == counts
    buckets = [each for each in admin.samples() if each.name == f"{PHASES}_bucket" and each.labels["phase"] == "total"]
    cumulative = [bucket.value for bucket in buckets if bucket.labels["rule"] == "*.app.test"]
    assert cumulative == sorted(cumulative)
    assert admin.metric(f"{PHASES}_bucket", phase="total", le="+Inf") == 3
    logged = sum(record["taskInterval"]["duration"] for record in gateway.records(3))
    assert admin.metric(f"{PHASES}_sum", phase="total") == pytest.approx(logged, abs=1e-4)


def test_gauges_rise_and_fall(lab, protocol):
    origin = Listener(lab)
    gateway = Gateway(lab, servers=[rule(origin)])

    tunnel = gateway.client(protocol).tunnel(origin.authority)
    gateway.admin.expect_metric("sallyport_open_tunnels", 1)
    gateway.admin.expect_metric("sallyport_open_connections", 1)

    tunnel.connection.transport.close()
    origin.accept().close()
    gateway.admin.expect_metric("sallyport_open_tunnels", 0)
    gateway.admin.expect_metric("sallyport_open_connections", 0)


def test_recent_transactions_are_the_logged_ones_newest_first(lab):
    gateway = Gateway(lab)
    client = gateway.client("h2")

    for path in ("/1", "/2", "/3"):
        client.get(f"http://unlisted.test{path}")

    assert gateway.records(3)[::-1] == gateway.admin.transactions()
    assert paths_of(gateway.admin.transactions("?limit=2")) == ["/3", "/2"]


def test_only_so_many_transactions_are_kept(lab):
    gateway = Gateway(lab, limits={"recent_transactions": 2})
    client = gateway.client("h2")

    for number in range(1, 6):
        client.get(f"http://unlisted.test/{number}")
    gateway.records(5)

    assert paths_of(gateway.admin.transactions()) == ["/5", "/4"]


def test_the_api_needs_the_admin_token(lab):
    admin = Gateway(lab).admin

    for token in (None, "wrong", ADMIN_TOKEN[:-1], ADMIN_TOKEN + "x", STAFF_TOKEN):
        assert admin.get("/api/v1/transactions", token).status == 401


def test_the_api_is_off_without_a_token_file(lab):
    admin = Gateway(lab, admin={"token_file": None}).admin

    assert admin.get("/api/v1/transactions", ADMIN_TOKEN).status == 404


def test_bad_input_costs_one_admin_connection(lab):
    admin = Gateway(lab).admin
    connection = lab.own(SocketStream.dial(admin.port))

    connection.send(b"\x00\x01 nonsense\r\n\r\n")

    assert connection.read_until_closed().startswith(b"HTTP/1.1 400 ")
    assert admin.get("/healthz").status == 200
