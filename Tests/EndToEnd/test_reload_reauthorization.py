"""A reload closes exactly those tunnels, requests and pooled connections that are no longer allowed."""

import pytest

from harness import hellos
from harness.assertions import assert_carries_both_ways, assert_delivered, assert_refused, assert_revoked, last_attempt
from harness.configuration import STAFF_TOKEN, on_loopback, rule
from harness.gateway import Gateway
from harness.hellos import client_hello, records, server_hello
from harness.origins import GREETING, NAME, Nghttpd, Nginx
from harness.scripted import Listener, open_tunnel
from harness.scripted_steps import assert_answered, gateway_for_origin, next_request
from harness.streams import MiB
from harness.waiting import wait_until

OLD_VERSIONS = ["SSLv3", "TLSv1.0", "TLSv1.1"]
OTHER_PIN = "sha256//" + "A" * 43 + "="


def exchange_hellos(tunnel, peer, version, name=NAME):
    assert_delivered(tunnel, peer, records(client_hello(name)))
    assert_delivered(peer, tunnel, records(server_hello(version)))


def test_an_unrelated_change_closes_nothing(lab, protocol, scripted_origin):
    plain = Listener(lab)
    rules = [rule(plain), rule(scripted_origin, protocol=scripted_origin.protocol)]
    gateway = Gateway(lab, servers=rules)
    tunnels = [open_tunnel(gateway, plain, protocol), open_tunnel(gateway, plain, certificate=None, token=STAFF_TOKEN)]
    exchange = gateway.client(protocol).send("GET", scripted_origin.url())
    served = next_request(scripted_origin)

    gateway.reload(servers=[*rules, rule(plain, host="new.test")], deny="bad.test", groups={"ops": "tina"})

    for tunnel, peer in tunnels:
        assert_carries_both_ways(tunnel, peer)
    assert_answered(exchange, served)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda origin: {"servers": []}, "no rule lists"),
        (lambda origin: {"servers": [rule(origin, ports=1)]}, "does not list the port"),
        (lambda origin: {"servers": [rule(origin, allow="group:ops")]}, "does not allow the identity"),
        (lambda origin: {"deny": NAME}, "in deny"),
        (lambda origin: {"deny": "127.0.0.0/8"}, "address is no longer allowed"),
        (lambda origin: {"servers": [rule(origin, networks="10.0.0.0/8")]}, "address is no longer allowed"),
        (lambda origin: {"dns": {"hosts": None}}, "address is no longer allowed"),
        (lambda origin: {"servers": [rule(origin, tls="required")]}, "no plaintext"),
    ],
    ids=["rule", "port", "audience", "denied name", "denied address", "networks", "unnamed loopback", "tls required"],
)
def test_a_tunnel_that_is_no_longer_allowed_closes_with_the_reason(lab, protocol, change, cause):
    origin = Listener(lab)
    gateway = Gateway(lab, servers=[rule(origin)])
    tunnel, peer = open_tunnel(gateway, origin, protocol)
    assert_carries_both_ways(tunnel, peer)

    gateway.reload(**change(origin))

    assert_revoked(gateway, tunnel, peer, cause)


def test_only_the_stream_that_is_no_longer_allowed_is_closed(lab):
    kept = Listener(lab)
    lost = Listener(lab)
    gateway = Gateway(lab, servers=[rule(kept, lost)])
    client = gateway.client("h2")
    staying = client.tunnel(kept.authority)
    leaving = client.tunnel(lost.authority)

    gateway.reload(servers=[rule(kept)])

    assert_revoked(gateway, leaving, lost.accept(), "port")
    assert_carries_both_ways(staying, kept.accept())


def test_only_the_user_who_left_a_group_loses_a_tunnel(lab):
    origin = Listener(lab)
    gateway = Gateway(lab, servers=[rule(origin, allow="group:team")], groups={"team": ["bob", "tina"]}, workers=2)
    bob = open_tunnel(gateway, origin, certificate="bob")
    tina = open_tunnel(gateway, origin, certificate=None, token=STAFF_TOKEN)

    gateway.reload(groups={"team": "tina"})

    assert_revoked(gateway, *bob, "does not allow")
    assert_carries_both_ways(*tina)


def test_a_rule_that_is_not_enforced_marks_a_live_tunnel_and_keeps_it(lab):
    origin = Listener(lab)
    gateway = Gateway(lab, servers=[rule(origin)])
    tunnel, peer = open_tunnel(gateway, origin)

    gateway.reload(servers=[rule(origin, allow="group:ops", enforce=False)])

    assert_carries_both_ways(tunnel, peer)
    tunnel.abort()
    assert gateway.record()["wouldDeny"]


def test_a_newly_blocked_version_closes_its_tunnels_alone(lab):
    origin = Listener(lab)
    gateway = Gateway(lab, servers=[rule(origin)])
    old, current, plain = (open_tunnel(gateway, origin) for _ in range(3))
    exchange_hellos(*old, hellos.TLS12)
    exchange_hellos(*current, hellos.TLS13)

    gateway.reload(upstream={"blocked_protocols": [*OLD_VERSIONS, "TLSv1.2"]})

    assert_revoked(gateway, *old, "TLSv1.2 is blocked")
    assert_carries_both_ways(*current)
    assert_carries_both_ways(*plain)


def test_a_hello_after_a_reload_is_checked_against_the_new_configuration(lab):
    origin = Listener(lab)
    gateway = Gateway(lab, servers=[rule(origin)])
    tunnel, peer = open_tunnel(gateway, origin)
    assert_delivered(tunnel, peer, records(client_hello(NAME)))

    gateway.reload(upstream={"blocked_protocols": [*OLD_VERSIONS, "TLSv1.2"]})
    peer.send(records(server_hello(hellos.TLS12)))

    assert hellos.is_one_fatal_alert(tunnel.read_until_closed())


def test_closing_the_name_in_a_client_hello_closes_its_tunnel(lab):
    origin = Listener(lab)
    gateway = Gateway(lab, servers=[rule(origin), rule(origin, host="other.test")])
    other = open_tunnel(gateway, origin)
    own = open_tunnel(gateway, origin)
    exchange_hellos(*other, hellos.TLS13, "other.test")
    exchange_hellos(*own, hellos.TLS13)

    gateway.reload(servers=[rule(origin, tls="required")])

    assert_revoked(gateway, *other, "other.test")
    assert_carries_both_ways(*own)


@pytest.mark.parametrize("settings", [{"allow": "group:ops"}, {"tls": "upgrade"}], ids=["audience", "tls"])
def test_a_request_that_waits_for_its_answer_is_refused(lab, protocol, scripted_origin, settings):
    gateway = gateway_for_origin(lab, scripted_origin)
    exchange = gateway.client(protocol).send("GET", scripted_origin.url())
    next_request(scripted_origin)

    gateway.reload(servers=[rule(scripted_origin, **settings)])

    assert_refused(gateway, exchange.whole_response(), "revoked")


def harmless_changes(lab, origin):
    authorities = [lab.pki.certificate("intranet-ca"), lab.pki.certificate("unknown-ca")]
    return {"upstream": {"ca": authorities, "blocked_protocols": [*OLD_VERSIONS, "TLSv1.2"]}, "deny": "bad.test"}


HARMFUL_CHANGES = {
    "authority": lambda lab, origin: {"upstream": {"ca": lab.pki.certificate("unknown-ca")}},
    "pin": lambda lab, origin: {"servers": [rule(origin, pins=OTHER_PIN)]},
    "address": lambda lab, origin: {"deny": "127.0.0.1"},
}


@pytest.fixture(params=[Nginx, Nghttpd], ids=["to-http/1.1", "to-h2"])
def secure_origin(request, lab):
    return request.param(lab, "https")


def test_a_pooled_connection_outlasts_a_change_that_it_meets(lab, secure_origin):
    gateway = Gateway(lab, servers=[rule(secure_origin)])
    client = gateway.client("h2")
    client.get(secure_origin.url())

    gateway.reload(**harmless_changes(lab, secure_origin))

    assert client.get(secure_origin.url()).body == GREETING
    assert last_attempt(gateway.records(2)[1])["isReusedConnection"]


@pytest.mark.parametrize("change", HARMFUL_CHANGES)
def test_a_pooled_connection_that_is_no_longer_trusted_closes(lab, secure_origin, change):
    gateway = Gateway(lab, servers=[rule(secure_origin)])
    client = gateway.client("h2")
    client.get(secure_origin.url())
    gateway.admin.expect_metric("sallyport_idle_server_connections", 1)

    gateway.reload(**HARMFUL_CHANGES[change](lab, secure_origin))

    gateway.admin.expect_metric("sallyport_idle_server_connections", 0)
    outcome = "address_prohibited" if change == "address" else "tls_certificate_error"
    assert_refused(gateway, client.get(secure_origin.url()), outcome)


def test_a_pooled_connection_at_a_newly_blocked_version_closes(lab):
    origin = Nginx(lab, "https", versions="TLSv1.2")
    gateway = Gateway(lab, servers=[rule(origin)])
    client = gateway.client("h2")
    client.get(origin.url())

    gateway.reload(**harmless_changes(lab, origin))

    assert_refused(gateway, client.get(origin.url()), "tls_protocol_blocked")


@pytest.mark.parametrize("change", HARMFUL_CHANGES)
def test_a_download_goes_on_until_its_server_is_no_longer_trusted(lab, secure_origin, change):
    with (secure_origin.files / "large").open("wb") as file:
        file.truncate(256 * MiB)
    gateway = Gateway(lab, servers=[rule(secure_origin)])
    download = gateway.client("h2").send("GET", secure_origin.url("/large"))
    assert download.read_response().status == 200

    gateway.reload(**harmless_changes(lab, secure_origin))
    assert download.read(8 * MiB) == bytes(8 * MiB)
    gateway.reload(**HARMFUL_CHANGES[change](lab, secure_origin))

    wait_until(lambda: download.reset_code is not None, "the stream to be reset")
    assert gateway.record()["outcome"] == "revoked"


def test_a_tunnel_to_a_member_stays_until_that_is_denied(lab):
    origin = Listener(lab)
    gateway = Gateway(lab, servers=[rule(origin, cluster="node.test")], dns=on_loopback("node.test"))
    tunnel, peer = open_tunnel(gateway, origin)

    gateway.reload(servers=[rule(origin, cluster=["127.0.0.9", "node.test"])])
    assert_carries_both_ways(tunnel, peer)
    gateway.reload(deny="node.test")

    assert_revoked(gateway, tunnel, peer, "address")
