"""Spellings of a host, DNS lookups, and Happy Eyeballs."""

import pytest

from harness.assertions import assert_carries_both_ways, assert_refused
from harness.configuration import rule
from harness.gateway import Gateway
from harness.origins import Nginx
from harness.processes import Process
from harness.scripted import BlackHole, Http1Origin, Listener
from harness.waiting import wait_until

NAME = "resolved.test"


def resolved_rule(origin, host=NAME):
    return rule(origin, host=host, networks=["127.0.0.0/8", "::1/128"])


@pytest.mark.parametrize(
    ("listed", "address", "spellings"),
    [
        ("app.test", "127.0.0.1", ["APP.TEST", "app.test.", "App.Test."]),
        ("127.0.0.1", "127.0.0.1", ["[::ffff:127.0.0.1]", "[::FFFF:7f00:1]"]),
        ("::1", "::1", ["[::1]", "[0:0:0:0:0:0:0:1]", "[::0001]"]),
    ],
)
def test_every_spelling_gets_the_same_decision(lab, protocol, listed, address, spellings):
    origin = Listener(lab, address)
    gateway = Gateway(lab, servers=[rule(origin, host=listed)])
    staff = gateway.client(protocol)
    contractor = gateway.client(protocol, certificate="bob")

    for spelling in spellings:
        assert_carries_both_ways(staff.tunnel(f"{spelling}:{origin.port}"), origin.accept())
        refusal = contractor.try_tunnel(f"{spelling}:{origin.port}")
        assert assert_refused(gateway, refusal, "not_allowed")["rule"] == listed


def test_brackets_stay_in_the_host_header(lab, protocol):
    origin = Http1Origin(lab, "::1")
    gateway = Gateway(lab, servers=[rule(origin, host="::1")])

    gateway.client(protocol).send("GET", origin.url(host="[::1]"))

    assert origin.next_exchange().read_request().authority == f"[::1]:{origin.port}"


def test_dnsmasq_resolves_a_name_through_an_alias(lab):
    origin = Nginx(lab)
    dns_port = lab.reserve_port_with_udp()
    isolated = ["--keep-in-foreground", "--conf-file=/dev/null", "--pid-file=", "--no-resolv", "--no-hosts"]
    listening = ["--bind-interfaces", "--listen-address=127.0.0.1", f"--port={dns_port}"]
    zone = ["--local=/test/", "--host-record=real.test,127.0.0.1", f"--cname={NAME},real.test"]
    Process(lab, "dnsmasq", *isolated, *listening, *zone).wait_for_port(dns_port)
    gateway = Gateway(lab, servers=[resolved_rule(origin, "*.test")], dns={"servers": f"127.0.0.1:{dns_port}"})
    client = gateway.client("h2")

    assert client.get(origin.url(host=NAME)).status == 200
    assert_refused(gateway, client.get(origin.url(host="absent.test")), "dns_error")


def test_an_answer_is_kept_for_its_ttl(lab, protocol):
    origin = Listener(lab)
    lab.dns.publish(NAME, "127.0.0.1", ttl=300)
    # The connections must share one DNS cache, and each worker has its own.
    client = Gateway(lab, servers=[resolved_rule(origin)], workers=1).client(protocol)

    for spelling in (NAME, NAME.upper(), NAME + "."):
        client.tunnel(f"{spelling}:{origin.port}")

    assert lab.dns.lookups(NAME) == 1


def test_a_new_address_is_used_once_the_ttl_has_run_out(lab, protocol):
    port = lab.reserve_port()
    old = Listener(lab, "127.0.0.2", port)
    new = Listener(lab, "127.0.0.3", port)
    lab.dns.publish(NAME, "127.0.0.2", ttl=1)
    # The connections must share one DNS cache, and each worker has its own.
    client = Gateway(lab, servers=[resolved_rule(old)], workers=1).client(protocol)
    client.tunnel(f"{NAME}:{port}")
    assert old.has_pending_connection

    lab.dns.publish(NAME, "127.0.0.3")

    def reaches_new_address():
        client.tunnel(f"{NAME}:{port}").abort()
        return new.has_pending_connection

    wait_until(reaches_new_address, "the new address to be dialled", interval=0.1)
    assert lab.dns.lookups(NAME) == 2


def test_equal_lookups_are_merged(lab):
    origin = Listener(lab)
    lab.dns.publish(NAME, "127.0.0.1", ttl=0)
    client = Gateway(lab, servers=[resolved_rule(origin)]).client("h2")

    lab.dns.answering.clear()
    tunnels = [client.begin("CONNECT", f"{NAME}:{origin.port}") for _ in range(20)]
    client.connection.ping()
    lab.dns.answering.set()

    assert [tunnel.read_response().status for tunnel in tunnels] == [200] * 20
    assert lab.dns.lookups(NAME) == 1


def test_a_slow_lookup_holds_up_no_other_name(lab, protocol):
    origin = Nginx(lab)
    # Both lookups must go through one resolver, and each worker has its own.
    client = Gateway(lab, servers=[resolved_rule(origin, "*.test")], timeouts={"dns": "1m"}, workers=1).client(protocol)

    lab.dns.answering.clear()
    client.send("GET", origin.url(host=NAME))
    wait_until(lambda: lab.dns.queries, "the lookup")

    assert client.get(origin.url(host="app.test")).status == 200


@pytest.mark.parametrize(("silent", "answering"), [("::1", "127.0.0.1"), ("127.0.0.1", "::1")])
def test_either_address_family_makes_up_for_the_other(lab, protocol, silent, answering):
    port = lab.reserve_port()
    BlackHole(lab, silent, port)
    origin = Listener(lab, answering, port)
    lab.dns.publish(NAME, silent, answering)
    gateway = Gateway(lab, servers=[resolved_rule(origin)], timeouts={"connect": "1m"})

    assert_carries_both_ways(gateway.client(protocol).tunnel(f"{NAME}:{port}"), origin.accept())


def test_an_address_that_refuses_is_skipped(lab, protocol):
    origin = Listener(lab, "127.0.0.3", lab.reserve_port())
    lab.dns.publish(NAME, "127.0.0.1", "127.0.0.3")
    gateway = Gateway(lab, servers=[resolved_rule(origin)])

    assert_carries_both_ways(gateway.client(protocol).tunnel(f"{NAME}:{origin.port}"), origin.accept())


def test_search_domains_are_never_appended(lab):
    origin = Listener(lab)
    lab.dns.publish("wiki.corp.test", "127.0.0.1")
    gateway = Gateway(lab, servers=[resolved_rule(origin, "wiki")], environment={"LOCALDOMAIN": "corp.test"})

    assert_refused(gateway, gateway.client("h2").try_tunnel(f"wiki:{origin.port}"), "dns_error")
    assert {name for _, name, _ in lab.dns.queries} == {"wiki"}


@pytest.mark.cpu_heavy
def test_refused_names_cause_no_lookup_and_no_metric_series(lab, protocol):
    gateway = Gateway(lab)
    client = gateway.client(protocol)

    def series_after_asking_for(numbers):
        assert {client.get(f"http://host-{number}.test/").status for number in numbers} == {403}
        gateway.admin.expect_metric("sallyport_transactions_total", numbers.stop, rule="none", outcome="not_allowed")
        return [(sample.name, sample.labels) for sample in gateway.admin.samples()]

    assert series_after_asking_for(range(1)) == series_after_asking_for(range(1, 10_000))
    assert lab.dns.queries == []
