"""Which of a server's addresses may be dialled."""

import pytest

from harness.assertions import assert_carries_both_ways, assert_refused
from harness.configuration import rule
from harness.gateway import Gateway
from harness.origins import Origin
from harness.scripted import Listener


@pytest.mark.parametrize("address", ["127.0.0.1", "::1"])
def test_a_name_that_resolves_to_loopback_is_refused(lab, protocol, address):
    origin = Listener(lab, address)
    lab.dns.publish("sly.test", address)
    gateway = Gateway(lab, servers=[rule(origin, host="sly.test")])
    client = gateway.client(protocol)

    assert_refused(gateway, client.try_tunnel(f"sly.test:{origin.port}"), "address_prohibited")
    assert_refused(gateway, client.get(origin.url(host="sly.test")), "address_prohibited")
    assert not origin.has_pending_connection


@pytest.mark.parametrize("host", ["127.0.0.1", "[::ffff:7f00:1]", "sly.test"])
def test_the_catch_all_rule_does_not_open_loopback(lab, host):
    origin = Listener(lab)
    lab.dns.publish("sly.test", "127.0.0.1")
    gateway = Gateway(lab, servers=[rule(origin, host="*")])

    assert_refused(gateway, gateway.client("h2").try_tunnel(f"{host}:{origin.port}"), "address_prohibited")
    assert not origin.has_pending_connection


def test_an_address_outside_the_networks_is_refused(lab, protocol):
    origin = Listener(lab)
    gateway = Gateway(lab, servers=[rule(origin, networks="127.0.1.0/24")])

    assert_refused(gateway, gateway.client(protocol).try_tunnel(origin.authority), "address_prohibited")
    assert not origin.has_pending_connection


def test_a_denied_address_is_refused_behind_an_allowed_name(lab, protocol):
    origin = Listener(lab)
    gateway = Gateway(lab, servers=[rule(origin)], deny="127.0.0.0/24")

    assert_refused(gateway, gateway.client(protocol).try_tunnel(origin.authority), "address_prohibited")
    assert not origin.has_pending_connection


def test_each_candidate_is_checked_on_its_own(lab, protocol):
    port = lab.reserve_port()
    denied, outside, permitted = (Listener(lab, address, port) for address in ("127.0.1.1", "127.0.2.1", "127.0.1.2"))
    lab.dns.publish("many.test", "127.0.1.1", "127.0.2.1", "127.0.1.2")
    gateway = Gateway(lab, servers=[rule(permitted, host="many.test", networks="127.0.1.0/24")], deny="127.0.1.1")

    tunnel = gateway.client(protocol).tunnel(f"many.test:{port}")

    assert_carries_both_ways(tunnel, permitted.accept())
    assert not denied.has_pending_connection
    assert not outside.has_pending_connection


def test_the_gateways_own_listeners_are_never_a_target(lab, protocol):
    devices = Origin(lab.reserve_port())
    admin = Origin(lab.reserve_port())
    gateway = Gateway(
        lab,
        listen=f"127.0.0.1:{devices.port}",
        admin={"listen": f"127.0.0.1:{admin.port}"},
        servers=[rule(devices, admin), rule(devices, admin, host="127.0.0.1")],
    )
    client = gateway.client(protocol)

    assert_refused(gateway, client.try_tunnel(devices.authority), "address_prohibited")
    assert_refused(gateway, client.try_tunnel(f"127.0.0.1:{admin.port}"), "address_prohibited")
    assert_refused(gateway, client.get(admin.url("/metrics")), "address_prohibited")
