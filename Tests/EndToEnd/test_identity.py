"""Who is asking: client certificates, tokens and groups."""

import base64

import pytest

from harness.assertions import assert_carries_both_ways, assert_refused
from harness.configuration import STAFF_TOKEN, rule, token_entry
from harness.gateway import Gateway
from harness.origins import Nginx
from harness.scripted import Listener
from harness.sessions import ResumingClient
from harness.tools import curl


def basic(user, password):
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


@pytest.mark.parametrize(
    ("certificate", "user"),
    [
        ("alice", "alice@corp.example"),
        ("dave", "dave@corp.example"),
        ("carol", "carol@ad.corp.example"),
        ("bob", "bob"),
    ],
    ids=["e-mail", "e-mail before UPN", "UPN", "CN"],
)
def test_a_certificate_names_its_user(lab, certificate, user):
    origin = Nginx(lab)
    gateway = Gateway(lab, servers=[rule(origin, allow="everyone")])

    assert gateway.client("h2", certificate=certificate).get(origin.url()).status == 200
    assert gateway.record()["user"] == user


@pytest.mark.parametrize(
    ("allow", "status"),
    [
        ("group:contractors", 200),
        ("group:ops", 200),
        ("group:added", 200),
        ("user:bob", 200),
        (["group:staff", "user:bob"], 200),
        ("group:staff", 403),
        ("user:ops", 403),
        ("group:bob", 403),
    ],
    ids=str,
)
def test_groups_come_from_every_ou_and_from_the_configuration(lab, allow, status):
    origin = Nginx(lab)
    gateway = Gateway(lab, servers=[rule(origin, allow=allow)], groups={"added": "bob"})

    assert gateway.client("http/1.1", certificate="bob").get(origin.url()).status == status


@pytest.mark.parametrize(
    "certificate", ["unknown-client", "expired-client", "revoked-client", "server-as-client", "purposeless-client"]
)
def test_a_bad_certificate_fails_the_handshake_even_beside_a_good_token(lab, certificate):
    origin = Listener(lab)
    gateway = Gateway(lab, servers=[rule(origin, allow="everyone")], clients={"crl": lab.pki.crl("clients-ca")})

    result = curl(gateway, "--proxy-user", f"any:{STAFF_TOKEN}", origin.url(), certificate=certificate)

    assert result.returncode != 0
    gateway.admin.expect_metric("sallyport_handshake_failures_total", 1)
    assert gateway.admin.transactions() == []
    assert not origin.has_pending_connection


def test_a_crl_leaves_other_certificates_alone(lab):
    origin = Nginx(lab)
    gateway = Gateway(lab, servers=[rule(origin)], clients={"crl": lab.pki.crl("clients-ca")})

    assert gateway.client("h2").get(origin.url()).status == 200


def test_a_resumed_session_keeps_its_user(lab):
    origin = Nginx(lab)
    gateway = Gateway(lab, servers=[rule(origin)])
    client = ResumingClient(gateway, "alice")

    assert client.get(origin).status == client.get(origin).status == 200

    assert client.has_resumed
    assert [record["user"] for record in gateway.records(2)] == ["alice@corp.example"] * 2


@pytest.mark.parametrize(
    "credentials",
    [f"Bearer {STAFF_TOKEN}", f"bearer {STAFF_TOKEN}", basic("someone-else", STAFF_TOKEN), basic("", STAFF_TOKEN)],
    ids=["Bearer", "lower-case scheme", "Basic", "Basic without a name"],
)
def test_a_token_names_its_user(lab, protocol, credentials):
    origin = Nginx(lab)
    gateway = Gateway(lab, servers=[rule(origin)])

    response = gateway.client(protocol, certificate=None).get(origin.url(), [("proxy-authorization", credentials)])

    assert response.status == 200
    assert gateway.record()["user"] == "tina"


def test_there_is_no_anonymous_access(lab, protocol):
    origin = Listener(lab)
    gateway = Gateway(lab, servers=[rule(origin, allow="everyone")])
    client = gateway.client(protocol, certificate=None)

    for response in (client.get(origin.url()), client.try_tunnel(origin.authority)):
        assert assert_refused(gateway, response, "unauthenticated")["user"] is None
        challenges = ", ".join(response.headers.all("proxy-authenticate"))
        assert "Basic" in challenges
        assert "Bearer" in challenges
    assert not origin.has_pending_connection


def test_wrong_credentials_are_refused(lab, protocol):
    origin = Listener(lab)
    gateway = Gateway(lab, servers=[rule(origin, allow="everyone")])
    stored_digest = token_entry(STAFF_TOKEN, "tina")["sha256"]
    wrong = ["Bearer wrong", "Bearer", f"Bearer {stored_digest}", basic(STAFF_TOKEN, ""), "Basic %%", STAFF_TOKEN]

    for credentials in wrong:
        response = gateway.client(protocol, certificate=None).get(origin.url(), [("proxy-authorization", credentials)])
        assert_refused(gateway, response, "unauthenticated")


@pytest.mark.parametrize(
    ("expires", "status"),
    [("2020-01-01", 407), ("2020-01-01T12:00:00Z", 407), ("2099-01-01", 200), ("2099-01-01T12:00:00+02:00", 200)],
)
def test_a_token_works_until_it_expires(lab, expires, status):
    origin = Nginx(lab)
    tokens = [token_entry(STAFF_TOKEN, "tina", expires=expires)]
    gateway = Gateway(lab, servers=[rule(origin)], clients={"tokens": tokens})

    assert gateway.client("h2", certificate=None, token=STAFF_TOKEN).get(origin.url()).status == status


def test_a_token_counts_for_one_request_only(lab, protocol):
    origin = Nginx(lab)
    gateway = Gateway(lab, servers=[rule(origin)])
    client = gateway.client(protocol, certificate=None)

    assert client.get(origin.url(), [("proxy-authorization", f"Bearer {STAFF_TOKEN}")]).status == 200
    assert_refused(gateway, client.get(origin.url()), "unauthenticated")
    assert client.connections_made == 1


def test_a_certificate_alone_decides(lab, protocol):
    origin = Nginx(lab)
    gateway = Gateway(lab, servers=[rule(origin, allow="group:staff")])

    contractor_with_staff_token = gateway.client(protocol, certificate="bob", token=STAFF_TOKEN).get(origin.url())
    staff_with_wrong_token = gateway.client(protocol, certificate="alice", token="wrong").get(origin.url())

    assert assert_refused(gateway, contractor_with_staff_token, "not_allowed")["user"] == "bob"
    assert staff_with_wrong_token.status == 200


def test_credentials_may_follow_a_407_on_the_same_connection(lab, protocol):
    origin = Listener(lab)
    gateway = Gateway(lab, servers=[rule(origin)])
    client = gateway.client(protocol, certificate=None)

    assert client.try_tunnel(origin.authority).status == 407
    tunnel = client.tunnel(origin.authority, [("proxy-authorization", basic("git", STAFF_TOKEN))])

    assert_carries_both_ways(tunnel, origin.accept())
    assert client.connections_made == 1
