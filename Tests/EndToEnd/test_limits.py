"""Bounds on what a client can make the gateway hold."""

import pytest

from harness.assertions import assert_carries_both_ways, assert_ends_cleanly, assert_refused
from harness.configuration import rule
from harness.gateway import Gateway
from harness.origins import Nginx
from harness.scripted import Http1Origin, Listener
from harness.streams import KiB

OPEN_CONNECTIONS = "sallyport_open_connections"


def test_a_60_kib_head_passes_by_default(lab, protocol):
    origin = Http1Origin(lab)
    client = Gateway(lab, servers=[rule(origin)]).client(protocol)
    ticket = "Bearer " + "a" * 60 * KiB

    client.send("GET", origin.url(), [("authorization", ticket)])

    assert origin.next_exchange().read_request().headers["authorization"] == ticket


@pytest.mark.parametrize(("limits", "size"), [({}, 65 * KiB), ({"head_size": "4KiB"}, 5 * KiB)], ids=["default", "set"])
def test_a_larger_head_is_refused(lab, protocol, limits, size):
    origin = Nginx(lab)
    gateway = Gateway(lab, servers=[rule(origin)], limits=limits)
    client = gateway.client(protocol)
    headers = [(f"x-filler-{number}", "a" * KiB) for number in range(size // KiB)]

    assert_refused(gateway, client.get(origin.url(), headers), "head_too_large")
    assert client.get(origin.url()).status == 200


def test_1024_streams_fit_on_a_connection_by_default(lab):
    origin = Listener(lab)
    client = Gateway(lab, servers=[rule(origin)]).client("h2")

    tunnels = [(client.tunnel(origin.authority), origin.accept()) for _ in range(1024)]

    assert client.connection.h2.remote_settings.max_concurrent_streams == 1024
    assert_carries_both_ways(*tunnels[-1])


def test_a_stream_beyond_the_limit_is_not_served(lab):
    origin = Listener(lab)
    client = Gateway(lab, servers=[rule(origin)], limits={"streams": 2}).client("h2")
    settings = client.connection.h2.remote_settings
    assert settings.max_concurrent_streams == 2
    for _ in range(2):
        client.tunnel(origin.authority)
        origin.accept()

    # A client that ignores the limit.
    settings.max_concurrent_streams = 3
    settings.acknowledge()

    with pytest.raises(ConnectionError):
        client.tunnel(origin.authority)
    assert not origin.has_pending_connection


def test_an_ended_stream_frees_its_slot(lab):
    origin = Listener(lab)
    client = Gateway(lab, servers=[rule(origin)], limits={"streams": 1}).client("h2")

    for _ in range(3):
        assert_ends_cleanly(client.tunnel(origin.authority), origin.accept())


@pytest.mark.parametrize("limit", ["connections", "connections_per_address"])
def test_a_connection_beyond_the_limit_is_closed_until_one_ends(lab, limit):
    gateway = Gateway(lab, limits={limit: 3}, workers=2)
    client = gateway.client("http/1.1")
    admitted = [client.dial() for _ in range(3)]

    with pytest.raises(ConnectionError):
        client.dial()
    gateway.admin.expect_metric("sallyport_connections_refused_total", 1)
    gateway.process.wait_for_output(limit)

    admitted[0].abort()
    gateway.admin.expect_metric(OPEN_CONNECTIONS, 2)
    assert client.get("http://unlisted.test/").status == 403


def test_one_address_at_its_limit_leaves_room_for_another(lab):
    gateway = Gateway(lab, limits={"connections_per_address": 1})
    client = gateway.client("http/1.1")

    client.dial(source="127.0.0.2")
    with pytest.raises(ConnectionError):
        client.dial(source="127.0.0.2")
    client.dial(source="127.0.0.3")

    gateway.admin.expect_metric(OPEN_CONNECTIONS, 2)


def test_a_head_that_only_a_later_limit_allows_resets_the_stream_of_an_older_connection(lab):
    origin = Http1Origin(lab)
    gateway = Gateway(lab, servers=[rule(origin)], limits={"head_size": "1KiB"})
    client = gateway.client("h2")
    gateway.reload(limits={"head_size": "64KiB"})

    exchange = client.send("GET", origin.url())
    served = origin.next_exchange()
    served.read_request()
    served.respond(200, [("x-large", "a" * 40_000)])

    with pytest.raises(ConnectionResetError):
        exchange.read_response()
