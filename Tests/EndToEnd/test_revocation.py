"""Credentials that are revoked or run out while they are in use."""

import ssl
import time
from pathlib import Path

import pytest

from harness.assertions import assert_carries_both_ways, assert_revoked
from harness.configuration import STAFF_TOKEN, rule, token_entry
from harness.gateway import Gateway
from harness.origins import Nginx
from harness.scripted import Listener, open_tunnel
from harness.sessions import ResumingClient
from harness.waiting import wait_until

# Long enough for a busy machine to get a tunnel open.
LIFETIME = 6


def assert_handshake_fails(gateway, client, origin, cause):
    with pytest.raises((ssl.SSLError, ConnectionError)):
        client.get(origin)
    assert not client.has_resumed
    gateway.process.wait_for_output(cause)


def sleep_until(deadline):
    time.sleep(max(0, deadline - time.time()))


def test_a_removed_token_closes_its_tunnels_and_not_the_users_others(lab, protocol):
    origin = Listener(lab)
    spare = token_entry("spare", "tina")
    gateway = Gateway(lab, servers=[rule(origin)], clients={"tokens": [token_entry(STAFF_TOKEN, "tina"), spare]})
    lost = open_tunnel(gateway, origin, protocol, certificate=None, token=STAFF_TOKEN)
    kept = open_tunnel(gateway, origin, protocol, certificate=None, token="spare")

    gateway.reload(clients={"tokens": [spare]})

    assert_revoked(gateway, *lost, "the token of tina is no longer listed")
    assert_carries_both_ways(*kept)


def test_a_new_crl_closes_the_listed_certificates_tunnels_alone(lab, protocol):
    origin = Listener(lab)
    gateway = Gateway(lab, servers=[rule(origin)])
    lost = open_tunnel(gateway, origin, protocol, certificate="revoked-client")
    kept = open_tunnel(gateway, origin)

    gateway.reload(clients={"crl": lab.pki.crl("clients-ca")})

    assert_revoked(gateway, *lost, "the certificate of revoked is revoked")
    assert_carries_both_ways(*kept)
    gateway.admin.expect_metric("sallyport_open_connections", 1)


def test_a_request_on_a_revoked_certificates_connection_is_refused(lab):
    origin = Nginx(lab)
    gateway = Gateway(lab, servers=[rule(origin)])
    client = gateway.client("h2", certificate="revoked-client")
    with client.connection.locked():
        gateway.reload(clients={"crl": lab.pki.crl("clients-ca")})
        exchange = client.send("GET", origin.url())

    assert exchange.whole_response().status == 407


def test_removing_an_authority_closes_its_tunnels_and_renewing_it_does_not(lab, own_pki):
    origin = Listener(lab)
    gateway = Gateway(lab, servers=[rule(origin)])
    tunnel, peer = open_tunnel(gateway, origin)
    renewal = ["x509", "-in", "clients-ca.pem", "-key", "clients-ca.key", "-days", "999", "-set_serial", "7"]
    own_pki.call("as_authority", "clients-ca", *renewal, "-out", "renewed-ca.pem")

    gateway.reload(clients={"ca": own_pki.certificate("renewed-ca")})
    assert_carries_both_ways(tunnel, peer)
    gateway.reload(clients={"ca": own_pki.certificate("unknown-ca")})

    assert_revoked(gateway, tunnel, peer, "no longer trusted")


def test_a_session_does_not_resume_once_its_certificate_is_revoked(lab):
    origin = Nginx(lab)
    gateway = Gateway(lab, servers=[rule(origin)])
    client = ResumingClient(gateway, "revoked-client")
    assert client.get(origin).status == client.get(origin).status == 200
    assert client.has_resumed

    gateway.reload(clients={"crl": lab.pki.crl("clients-ca")})

    assert_handshake_fails(gateway, client, origin, "certificate revoked")


def test_a_crl_for_the_intermediate_alone_refuses_only_what_it_lists(lab, own_pki):
    own_pki.call("issue", "clients-ca", "branch-ca", "/CN=Branch", "", "", "-extensions", "root")
    (own_pki.folder / "ledger/branch-ca.txt").touch()
    for name in "stays", "leaves":
        own_pki.issue_client(name, "branch-ca")
        with Path(own_pki.certificate(name)).open("a") as chain:
            chain.write(Path(own_pki.certificate("branch-ca")).read_text())
    own_pki.call("revoke", "branch-ca", "leaves")
    origin = Listener(lab)
    web = Nginx(lab)
    gateway = Gateway(lab, servers=[rule(origin, web)])
    kept = open_tunnel(gateway, origin, certificate="stays")
    lost = open_tunnel(gateway, origin, certificate="leaves")

    gateway.reload(clients={"crl": own_pki.crl("branch-ca")})

    assert_revoked(gateway, *lost, "is revoked")
    assert_carries_both_ways(*kept)
    assert ResumingClient(gateway, "stays").get(web).status == ResumingClient(gateway, "alice").get(web).status == 200
    assert_handshake_fails(gateway, ResumingClient(gateway, "leaves"), web, "certificate revoked")


def test_an_expired_crl_is_named_as_the_cause_and_stops_resumption_too(lab, own_pki):
    origin = Nginx(lab)
    own_pki.call("as_authority", "clients-ca", "ca", "-gencrl", "-crlsec", LIFETIME, "-out", "clients-ca.crl")
    expiry = time.time() + LIFETIME + 1
    gateway = Gateway(lab, servers=[rule(origin)], clients={"crl": own_pki.crl("clients-ca")})
    client = ResumingClient(gateway, "alice")
    assert client.get(origin).status == 200

    sleep_until(expiry)

    assert_handshake_fails(gateway, client, origin, "CRL has expired")
    assert gateway.admin.metric("sallyport_certificate_expiry_timestamp_seconds", setting="clients.crl") < expiry


def test_a_connection_that_outlives_its_certificate_gets_goaway_and_cannot_resume(lab, own_pki):
    origin = Listener(lab)
    web = Nginx(lab)
    gateway = Gateway(lab, servers=[rule(origin, web)])
    own_pki.issue_client("brief", seconds=LIFETIME)
    busy = gateway.client("h2", certificate="brief")
    idle = gateway.client("h2", certificate="brief")
    tunnel = busy.tunnel(origin.authority)
    resuming = ResumingClient(gateway, "brief")
    assert resuming.get(web).status == 200

    wait_until(lambda: busy.connection.goaway and idle.connection.goaway, "GOAWAY")

    assert tunnel.read_until_closed() == b""
    assert [record["outcome"] for record in gateway.records(2)] == ["revoked", "ok"]
    assert_handshake_fails(gateway, resuming, web, "certificate has expired")


def test_a_chain_of_resumptions_ends_however_often_its_ticket_is_renewed(lab):
    origin = Nginx(lab)
    client = ResumingClient(Gateway(lab, servers=[rule(origin)], timeouts={"resumption": f"{LIFETIME}s"}), "alice")
    assert client.get(origin).status == client.get(origin).status == 200
    assert client.has_resumed

    # Each of these gets a new ticket, long before the last one would have run out.
    wait_until(lambda: client.get(origin).status == 200 and not client.has_resumed, "a full handshake", 0.2)
