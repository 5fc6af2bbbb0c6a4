"""Which entry of `servers` or `deny` decides."""

import pytest

from harness.assertions import assert_refused
from harness.configuration import on_loopback, rule
from harness.gateway import Gateway
from harness.origins import Nginx
from harness.scripted import Listener

LOOPBACK = "127.0.0.0/8"


def test_an_unlisted_host_is_refused(lab, protocol):
    origin = Listener(lab)
    gateway = Gateway(lab, servers=[rule(origin)], dns=on_loopback("app.test", "other.test"))
    client = gateway.client(protocol)

    for response in (client.get(origin.url(host="other.test")), client.try_tunnel(f"other.test:{origin.port}")):
        assert assert_refused(gateway, response, "not_allowed")["rule"] is None
    assert not origin.has_pending_connection


def test_only_listed_ports_are_open(lab, protocol):
    origin = Listener(lab)
    around = [origin.port - 1, f"{origin.port + 1}-{origin.port + 9}"]
    servers = [rule(ports=around), rule(host="ranged.test", ports=f"{origin.port - 9}-{origin.port}")]
    gateway = Gateway(lab, servers=servers, dns=on_loopback("app.test", "ranged.test"))
    client = gateway.client(protocol)

    assert_refused(gateway, client.try_tunnel(origin.authority), "not_allowed")
    assert client.try_tunnel(f"ranged.test:{origin.port}").status == 200


def test_the_default_ports_are_80_and_443(lab):
    # The name doesn't resolve, so a dns_error shows that the rule let it through, and nothing is dialled.
    gateway = Gateway(lab, servers=[{"host": "absent.test", "allow": "everyone"}])
    client = gateway.client("h2")

    assert_refused(gateway, client.get("http://absent.test/"), "dns_error")
    assert_refused(gateway, client.get("https://absent.test/"), "dns_error")
    assert_refused(gateway, client.try_tunnel("absent.test:443"), "dns_error")
    assert_refused(gateway, client.try_tunnel("absent.test:22"), "not_allowed")


def test_a_wildcard_covers_any_depth_but_not_the_bare_suffix(lab, protocol):
    origin = Nginx(lab)
    statuses = {"a.app.test": 200, "a.b.c.app.test": 200, "app.test": 403, "notapp.test": 403}
    gateway = Gateway(lab, servers=[rule(origin, host="*.app.test")], dns=on_loopback(*statuses))
    client = gateway.client(protocol)

    assert {host: client.get(origin.url(host=host)).status for host in statuses} == statuses


def test_the_most_specific_host_alone_decides(lab, protocol):
    origin = Nginx(lab)
    elsewhere = Listener(lab)
    servers = [
        rule(origin, host="*.test", allow="everyone"),
        rule(origin, host="*.hr.test", allow="group:hr"),
        rule(origin, host="menu.hr.test", allow="everyone"),
        rule(elsewhere, host="narrow.test", allow="everyone"),
    ]
    hosts = ["wiki.test", "pay.hr.test", "menu.hr.test", "narrow.test"]
    gateway = Gateway(lab, servers=servers, dns=on_loopback(*hosts))
    client = gateway.client(protocol)

    assert [client.get(origin.url(host=host)).status for host in hosts] == [200, 403, 200, 403]
    assert [record["rule"] for record in gateway.records(4)[:3]] == ["*.test", "*.hr.test", "menu.hr.test"]


def test_one_host_may_have_an_entry_for_each_port(lab, protocol):
    for_staff = Nginx(lab)
    for_ops = Nginx(lab)
    gateway = Gateway(lab, servers=[rule(for_staff, allow="group:staff"), rule(for_ops, allow="group:ops")])
    staff = gateway.client(protocol, certificate="alice")
    ops = gateway.client(protocol, certificate="bob")

    assert [staff.get(origin.url()).status for origin in (for_staff, for_ops)] == [200, 403]
    assert [ops.get(origin.url()).status for origin in (for_staff, for_ops)] == [403, 200]


def test_the_longest_prefix_decides_and_a_range_matches_no_name(lab, protocol):
    origin = Nginx(lab)
    servers = [
        rule(origin, host=LOOPBACK, networks=LOOPBACK),
        rule(origin, host="127.0.1.0/24", networks=LOOPBACK, allow="group:hr"),
    ]
    gateway = Gateway(lab, servers=servers)
    client = gateway.client(protocol)

    assert client.get(origin.url(host="127.0.0.1")).status == 200
    assert_refused(gateway, client.get(origin.url(host="127.0.1.1")), "not_allowed")
    assert_refused(gateway, client.get(origin.url(host="app.test")), "not_allowed")


@pytest.mark.parametrize(
    ("deny", "host"),
    [
        ("app.test", "app.test"),
        ("*.test", "app.test"),
        ("APP.test.", "app.test"),
        ("app.test", "App.Test."),
        (LOOPBACK, "127.0.0.1"),
        ("127.0.0.1", "[::ffff:127.0.0.1]"),
    ],
)
def test_deny_wins_over_an_exact_entry(lab, protocol, deny, host):
    origin = Listener(lab)
    gateway = Gateway(lab, servers=[rule(origin), rule(origin, host="127.0.0.1")], deny=deny)

    response = gateway.client(protocol).try_tunnel(f"{host}:{origin.port}")

    assert assert_refused(gateway, response, "not_allowed")["rule"] == "deny"
    assert not origin.has_pending_connection


def test_an_unenforced_rule_lets_others_through_and_marks_them(lab, protocol):
    origin = Nginx(lab)
    gateway = Gateway(lab, servers=[rule(origin, allow="group:staff", enforce=False)])

    assert gateway.client(protocol, certificate="alice").get(origin.url()).status == 200
    assert gateway.client(protocol, certificate="bob").get(origin.url()).status == 200
    assert gateway.client(protocol, certificate=None).get(origin.url()).status == 407
    assert [record["wouldDeny"] for record in gateway.records(3)] == [False, True, False]


def test_the_target_decides_and_replaces_the_host_header(lab):
    origin = Nginx(lab, extra="add_header x-host $http_host;")
    gateway = Gateway(lab, servers=[rule(origin)])
    client = gateway.client("http/1.1")

    assert client.get(origin.url(), [("host", "vault.test")]).headers["x-host"] == origin.authority
    assert_refused(gateway, client.get(origin.url(host="vault.test"), [("host", origin.authority)]), "not_allowed")
