"""What the admin API shows of tunnels, servers and traffic, and TLS on its listener."""

import pytest

from harness import hellos
from harness.assertions import assert_carries_both_ways, assert_delivered, assert_revoked
from harness.configuration import ADMIN_TOKEN, rule
from harness.gateway import Gateway
from harness.origins import NAME, ClosedPort, Nginx
from harness.processes import run
from harness.scripted import Http1Origin, Listener
from harness.waiting import wait_until

TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"
TRACEPARENT = f"00-{TRACE}-00f067aa0ba902b7-01"


def test_open_tunnels_are_listed_and_one_is_closed(lab, protocol):
    origin = Listener(lab)
    gateway = Gateway(lab, servers=[rule(origin, allow="everyone")], workers=2)
    kept = gateway.client(protocol).tunnel(origin.authority), origin.accept()
    tunnel = gateway.client(protocol, certificate="bob").tunnel(origin.authority)
    peer = origin.accept()
    assert_delivered(tunnel, peer, b"hello")

    page = gateway.admin.api("GET", "tunnels")
    assert [entry["user"] for entry in page["tunnels"]] == ["bob", "alice@corp.example"]
    assert gateway.admin.api("GET", "tunnels?limit=1")["total"] == 2
    (entry,) = gateway.admin.api("GET", "tunnels?user=bob")["tunnels"]
    assert (entry["server"], entry["bytesSent"], entry["bytesReceived"]) == (origin.authority, 5, 0)

    path = f"/api/v1/tunnels/{entry['id']}"
    assert gateway.admin.request("DELETE", path, token=None).status == 401
    assert gateway.admin.request("DELETE", path).status == 200
    assert_revoked(gateway, tunnel, peer, "administrator")
    assert gateway.admin.request("DELETE", path).status == 404
    assert_carries_both_ways(*kept)


def test_transactions_are_found_by_each_filter(lab):
    origin = Nginx(lab)
    nobody = ClosedPort(lab)
    gateway = Gateway(lab, servers=[rule(origin, nobody)])
    gateway.client("h2").get(origin.url(), [("traceparent", TRACEPARENT)])
    gateway.client("h2", certificate="bob").try_tunnel("Unlisted.test:443")
    gateway.client("h2", certificate="dave").get(nobody.url())
    served, refused, failed = gateway.records(3)

    expected = {
        f"id={refused['id'].upper()}": [refused],
        f"id={TRACE}": [served],
        "user=alice%40corp.example": [served],
        f"server={NAME}": [failed, served],
        f"server={nobody.authority}": [failed],
        "server=UNLISTED.test.": [refused],
        "kind=tunnel": [refused],
        "outcome=refused": [refused],
        "outcome=failed": [failed],
        f"rule={NAME}&outcome=ok": [served],
        "user=": [failed, refused, served],
    }
    assert {query: gateway.admin.transactions(f"?{query}") for query in expected} == expected


@pytest.mark.parametrize("query", ["limit=-1", "after=soon", "server=a/b", "kind=other", "outcome=bad"])
def test_a_bad_parameter_is_named(lab, query):
    response = Gateway(lab).admin.request("GET", f"/api/v1/transactions?{query}")

    assert response.status == 400
    assert response.body.startswith(f"The {query.partition('=')[0]} must be".encode())


def test_a_cursor_gives_each_record_once_and_says_when_some_are_gone(lab):
    gateway = Gateway(lab, limits={"recent_transactions": 3})
    client = gateway.client("h2")
    cursor = 0

    for made, shown, is_complete in [(2, 2, True), (0, 0, True), (2, 2, True), (4, 3, False)]:
        for _ in range(made):
            client.get("http://unlisted.test/")
        page = gateway.admin.api("GET", f"transactions?after={cursor}")
        assert (len(page["transactions"]), page["isComplete"]) == (shown, is_complete)
        cursor = page["cursor"]


def test_servers_show_their_health_and_tls_versions(lab):
    old = Nginx(lab, "https", versions="TLSv1.2")
    tunnelled = Listener(lab)
    nobody = ClosedPort(lab)
    gateway = Gateway(lab, servers=[rule(old, tunnelled, nobody), rule(old, host="closed.test", allow=[])], workers=2)
    for _ in range(4):
        gateway.client("h2").get(old.url())
    gateway.client("h2").get(nobody.url())
    gateway.client("h2").get(old.url(host="closed.test"))
    tunnel = gateway.client("h2").tunnel(tunnelled.authority)
    assert_delivered(tunnelled.accept(), tunnel, hellos.records(hellos.server_hello(hellos.TLS13)))

    servers = {entry["server"]: entry for entry in gateway.admin.api("GET", "servers")["servers"]}

    def summary(entry):
        return entry["isHealthy"], [(each["version"], each["count"]) for each in entry["tlsVersions"]]

    assert {server: summary(entry) for server, entry in servers.items()} == {
        old.authority: (True, [("TLSv1.2", 4)]),
        tunnelled.authority: (True, [("TLSv1.3", 1)]),
        nobody.authority: (False, []),
    }
    assert servers[nobody.authority]["lastFailure"]["outcome"] == "connection_refused"


def test_the_overview_samples_the_traffic(lab):
    origin = Nginx(lab)
    nobody = ClosedPort(lab)
    gateway = Gateway(lab, servers=[rule(origin, nobody)])
    client = gateway.client("h2")
    for url in origin.url(), origin.url(), nobody.url(), "http://unlisted.test/":
        client.get(url)

    def totals():
        samples = gateway.admin.api("GET", "overview")["samples"]
        return [sum(sample[name] for sample in samples) for name in ("transactions", "refused", "failed")]

    wait_until(lambda: totals() == [4, 1, 1], "a sample", interval=0.2)


@pytest.mark.parametrize(("value", "recorded"), [(TRACEPARENT, TRACE), ("00-short", None)], ids=["valid", "invalid"])
def test_a_traceparent_is_passed_on_and_its_id_recorded(lab, protocol, value, recorded):
    origin = Http1Origin(lab)
    gateway = Gateway(lab, servers=[rule(origin)])
    gateway.client(protocol).send("GET", origin.url(), [("traceparent", value)])
    served = origin.next_exchange()

    assert served.read_request().headers["traceparent"] == value
    served.respond(204)
    assert gateway.record()["traceId"] == recorded


@pytest.mark.parametrize("version", ["--http1.1", "--http2"])
def test_the_admin_listener_takes_tls(lab, version):
    gateway = Gateway(
        lab, admin={"tls": {"certificate": lab.pki.certificate("gateway"), "key": lab.pki.key("gateway")}}
    )
    curl = ["curl", "--disable", "--silent", "--fail", version, "--cacert", lab.pki.certificate("gateway-ca")]
    url = f"https://127.0.0.1:{gateway.admin.port}/api/v1/reload"

    assert run(*curl, "--oauth2-bearer", ADMIN_TOKEN, "--data", "", url).stdout == '{"needsRestart":[],"warnings":[]}\n'
    plain = gateway.admin.get("/healthz")
    assert plain.status == 400
    assert b"https://" in plain.body
