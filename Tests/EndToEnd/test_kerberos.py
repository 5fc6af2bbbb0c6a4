"""Constrained delegation, against a real KDC and a server that checks its tickets."""

import re
import time

import pytest

from harness import manual
from harness.assertions import assert_refused
from harness.configuration import STAFF_TOKEN, on_loopback, rule, token_entry, write_configuration
from harness.devices import Device, registry_gateway
from harness.gateway import Gateway
from harness.kerberos import KDC, REALM, UNLISTED_HOST, BindingServer, KerberizedServer
from harness.origins import NAME, Nginx
from harness.processes import SALLYPORT, run
from harness.scripted import BlackHole
from harness.waiting import wait_until

ALICE, CAROL, ERIN = (f"{user}@{REALM}" for user in ("alice", "carol", "erin"))
REQUESTS = "sallyport_kerberos_ticket_requests_total"


@pytest.fixture
def kdc(lab):
    return KDC(lab)


@pytest.fixture
def server(lab, kdc):
    return KerberizedServer(lab, kdc)


def delegated(server, **settings):
    return rule(server, identity="kerberos", tls="optional", **settings)


def start(lab, kdc, server, kind=Gateway, timeout="10s", **overrides):
    overrides = {"servers": [delegated(server)], "dns": on_loopback(NAME, UNLISTED_HOST)} | overrides
    return kind(lab, kerberos=kdc.settings | {"timeout": timeout}, environment=kdc.environment, **overrides)


def name_in(response):
    assert response.status == 200, response
    return response.headers["x-name"]


def send_until_read(gateway, client, url, body=b""):
    exchange = client.send("POST", url, body=body)
    if client.alpn == "h2":
        # Its frames leave on another thread.
        client.connection.ping()
    gateway.wait_for_pending_reads()
    return exchange


def test_the_server_sees_the_user_whatever_the_client_sent(lab, protocol, kdc, server):
    gateway = start(lab, kdc, server, registry_gateway)
    own = [("authorization", "Negotiate YII="), ("authorization", "Basic YTpi")]

    for client, name in (gateway.client(protocol), ALICE), (Device(gateway).client(protocol), ERIN):
        response = client.request("POST", server.url(), own, b"a body")

        assert (name_in(response), response.body) == (name, b"a body")
        assert "www-authenticate" not in response.headers


def test_callers_at_once_never_share_a_connection(lab, protocol, kdc, server):
    # The clients must share one connection pool, and each worker has its own.
    gateway = start(lab, kdc, server, workers=1)
    names = [ALICE, CAROL, ALICE]
    clients = [gateway.client(protocol, certificate=name.partition("@")[0]) for name in names]
    connections = set()

    for _ in range(4):
        responses = [each.whole_response() for each in [client.send("GET", server.url()) for client in clients]]
        assert [name_in(response) for response in responses] == names
        connections |= set(enumerate(response.headers["x-connection"] for response in responses))

    assert len(connections) == len({number for _, number in connections}) == 3


def test_the_kdc_is_asked_once_for_a_burst_and_for_what_follows(lab, kdc, server):
    gateway = start(lab, kdc, server, workers=2)
    with kdc.silent():
        burst = [send_until_read(gateway, gateway.client("h2"), server.url()) for _ in range(6)]
    assert [name_in(exchange.whole_response()) for exchange in burst] == [ALICE] * 6
    requests = kdc.requests

    assert [name_in(gateway.client("h2").get(server.url())) for _ in range(3)] == [ALICE] * 3

    assert (kdc.delegations, kdc.requests) == (1, requests)
    assert gateway.admin.metric(REQUESTS, result="ok") == 1
    assert gateway.admin.metric("sallyport_kerberos_cache_hits_total") >= 3


def test_the_manual_lists_the_kerberos_metrics(lab, kdc, server):
    page = start(lab, kdc, server).admin.get("/metrics").body.decode()

    listed = [name for name in manual.terms("monitoring.md", "Series") if "kerberos" in name]
    assert sorted(listed) == sorted(re.findall(r"# TYPE (sallyport_kerberos\w+)", page))


def test_a_ticket_is_renewed_while_it_still_serves(lab):
    kdc = KDC(lab, ticket_life="8s")
    server = KerberizedServer(lab, kdc)
    gateway = start(lab, kdc, server)
    client = gateway.client("h2")

    wait_until(lambda: name_in(client.get(server.url())) == ALICE and kdc.delegations == 2, "a renewal", interval=0.2)

    assert gateway.admin.metric("sallyport_kerberos_cache_hits_total") == len(server.seen) - 1


def test_only_a_reload_that_changes_the_section_drops_the_tickets(lab, kdc, server):
    gateway = start(lab, kdc, server)
    client = gateway.client("h2")

    for change, delegations in ({}, 1), ({}, 1), ({"timeout": "9s"}, 2):
        gateway.reload(kerberos=change)
        assert (name_in(client.get(server.url())), kdc.delegations) == (ALICE, delegations)


def test_a_repeated_request_has_a_new_token(lab, protocol, kdc, server):
    client = start(lab, kdc, server).client(protocol)
    client.get(server.url())

    assert name_in(client.get(server.url("/drop-once"))) == ALICE
    assert server.seen[1:] == [("/drop-once", ALICE)] * 2


def test_a_server_outside_the_delegation_list_is_refused_unless_it_runs_as_one_inside(lab, protocol, kdc, server):
    gateway = start(lab, kdc, server, servers=[delegated(server, host=UNLISTED_HOST)])
    client = gateway.client(protocol)
    url = server.url(host=UNLISTED_HOST)

    assert f"HTTP/{UNLISTED_HOST}" in assert_refused(gateway, client.get(url), "kerberos_refused")["cause"]
    assert server.seen == []

    gateway.reload(servers=[delegated(server, host=UNLISTED_HOST, service_principal="HTTP/farm.test")])
    assert name_in(client.get(url)) == ALICE


def test_the_refusal_of_an_unknown_user_is_kept_briefly(lab, kdc, server):
    gateway = start(lab, kdc, server, clients={"tokens": [token_entry(STAFF_TOKEN, "nina")]})
    client = gateway.client("h2", certificate=None, token=STAFF_TOKEN)

    for _ in range(3):
        assert f"nina@{REALM}" in assert_refused(gateway, client.get(server.url()), "kerberos_refused")["cause"]
    assert (gateway.admin.metric(REQUESTS, result="refused"), server.seen) == (1, [])

    kdc.add("nina")
    wait_until(lambda: client.get(server.url()).status == 200, "the refusal to be forgotten", interval=0.25)
    assert server.seen == [("/", f"nina@{REALM}")]


@pytest.mark.parametrize("user", ["tina/admin", f"tina@{REALM}", "sallyport"])
def test_a_name_that_would_be_another_principal_never_reaches_the_kdc(lab, kdc, server, user):
    gateway = start(lab, kdc, server, clients={"tokens": [token_entry(STAFF_TOKEN, user)]})

    response = gateway.client("h2", certificate=None, token=STAFF_TOKEN).get(server.url())

    assert "the user's name maps to" in assert_refused(gateway, response, "kerberos_refused")["cause"]
    assert (kdc.requests, server.seen) == (0, [])


def test_a_keytab_that_the_kdc_has_outdated_is_the_gateways_fault(lab, kdc, server):
    gateway = start(lab, kdc, server)
    kdc.admin("cpw", "--random-key", kdc.settings["principal"])

    record = assert_refused(gateway, gateway.client("h2").get(server.url()), "sign_on_failed")

    assert "cannot log in" in record["cause"]


def test_a_kdc_that_is_down_fails_requests_until_it_is_back(lab, kdc, server):
    gateway = start(lab, kdc, server)
    client = gateway.client("h2")
    kdc.stop()

    assert "Cannot contact" in assert_refused(gateway, client.get(server.url()), "kerberos_unavailable")["cause"]
    assert gateway.admin.metric(REQUESTS, result="unavailable") == 1

    kdc.start()
    assert name_in(client.get(server.url())) == ALICE


def test_a_silent_kdc_stalls_neither_other_traffic_nor_the_exit(lab, kdc, server):
    web = Nginx(lab)
    users = [f"user{number}" for number in range(12)]
    tokens = {"tokens": [token_entry(STAFF_TOKEN + user, user) for user in users]}
    gateway = start(lab, kdc, server, timeout="1s", servers=[delegated(server), rule(web)], clients=tokens)
    alice = gateway.client("h2")
    wait_until(lambda: alice.get(server.url()).status == 200, "a ticket within the short timeout", interval=0.25)

    with kdc.silent():
        clients = [gateway.client("h2", certificate=None, token=STAFF_TOKEN + user) for user in users]
        for exchange in [client.send("GET", server.url()) for client in clients]:
            record = assert_refused(gateway, exchange.whole_response(), "kerberos_unavailable")
            assert "kerberos.timeout" in record["cause"]
        assert name_in(alice.get(server.url())) == ALICE
        assert alice.get(web.url()).status == 200
        began = time.monotonic()
        gateway.stop()
        assert time.monotonic() - began < 3


def test_a_request_that_is_blocked_or_abandoned_while_it_waits_never_goes_out(lab, protocol, kdc, server):
    gateway = start(lab, kdc, server, registry_gateway)
    lost = Device(gateway)
    other = Device(gateway)

    with kdc.silent():
        send_until_read(gateway, other.client(protocol), server.url("/abandoned")).abort()
        assert gateway.record()["outcome"] == "client_closed"
        exchange = send_until_read(gateway, lost.client(protocol), server.url("/blocked"))
        lost.apply_action("block")
        assert_refused(gateway, exchange.whole_response(), "revoked")

    assert name_in(other.client(protocol).get(server.url())) == ERIN
    assert server.seen == [("/", ERIN)]


@pytest.mark.parametrize("change", [{}, {"timeout": "9s"}])
def test_a_request_that_waits_through_a_reload_goes_out_once_with_its_ticket(lab, protocol, kdc, server, change):
    gateway = start(lab, kdc, server)

    with kdc.silent():
        exchange = send_until_read(gateway, gateway.client(protocol), server.url(), b"a body")
        gateway.reload(kerberos=change)

    assert exchange.whole_response().body == b"a body"
    assert len(gateway.record()["transactionMetrics"]) == 2
    gateway.stop()
    assert server.seen == [("/", ALICE)]


def test_a_request_on_a_shared_route_ends_when_its_rule_turns_to_kerberos(lab, kdc):
    origin = BlackHole(lab)
    gateway = start(lab, kdc, origin, servers=[rule(origin)])
    exchange = send_until_read(gateway, gateway.client("h2"), origin.url())

    gateway.reload(servers=[delegated(origin)])

    assert "signed on differently" in assert_refused(gateway, exchange.whole_response(), "revoked")["cause"]


def test_a_ticket_that_the_server_no_longer_takes_is_replaced(lab, kdc, server):
    client = start(lab, kdc, server).client("h2")
    client.get(server.url())
    kdc.admin("cpw", "--random-key", f"HTTP/{NAME}")
    kdc.server_keytab.unlink()
    kdc.admin("ext_keytab", f"--keytab={kdc.server_keytab}", f"HTTP/{NAME}")

    assert client.get(server.url()).status == 401
    wait_until(lambda: client.get(server.url()).status == 200, "a new ticket", interval=0.25)
    assert (kdc.delegations, server.seen[-1]) == (2, ("/", ALICE))


def test_check_names_the_line_and_the_fix(lab, kdc, server):
    for change, complaint in [
        (None, "no `kerberos` section; add `kerberos: "),
        ({"keytab": "absent.keytab"}, "cannot read"),
        ({"keytab": "admin.token"}, "no key of"),
        ({"principal": f"other@{REALM}"}, f"no key of other@{REALM}"),
        ({"principal": "sallyport"}, "not a principal with its realm"),
        ({"realm": "A@B"}, "not a realm"),
    ]:
        file = write_configuration(lab, servers=[delegated(server)], kerberos=change and kdc.settings | change)

        result = run(SALLYPORT, "check", "--config", file)

        assert result.returncode == 2
        assert re.search(rf"sallyport\.yaml:\d+: .*{re.escape(complaint)}", result.stderr)
    assert run(SALLYPORT, "check", "--config", write_configuration(lab, kerberos=kdc.settings)).returncode == 0
    assert kdc.requests == 0


@pytest.mark.parametrize("digest", ["sha256", "sha384"])
def test_a_token_is_bound_to_the_servers_certificate(lab, own_pki, kdc, digest):
    own_pki.call("issue", "intranet-ca", "iis", "/CN=iis", "serverAuth", f"DNS:{NAME}", "-md", digest)
    server = BindingServer(lab, kdc, "iis")
    client = start(lab, kdc, server).client("h2")

    assert [name_in(client.get(server.url())) for _ in range(2)] == [ALICE, ALICE]
