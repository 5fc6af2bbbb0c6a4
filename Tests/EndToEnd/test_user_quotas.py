"""Per-user limits on tunnels, requests and bandwidth, which don't affect other users."""

import time

import pytest

from harness.assertions import assert_ends_cleanly, assert_refused
from harness.configuration import STAFF_TOKEN, rule
from harness.gateway import Gateway
from harness.origins import Nghttpd, Nginx
from harness.scripted import Listener
from harness.streams import KiB
from harness.traffic import random_bytes


def another_user(gateway, protocol):
    return gateway.client(protocol, certificate=None, token=STAFF_TOKEN)


def test_tunnels_are_counted_over_all_connections_and_workers(lab, protocol):
    origin = Listener(lab)
    gateway = Gateway(lab, servers=[rule(origin)], workers=4, limits={"tunnels_per_identity": 5})
    tunnels = [(gateway.client(protocol).tunnel(origin.authority), origin.accept()) for _ in range(5)]

    assert_refused(gateway, gateway.client(protocol).try_tunnel(origin.authority), "rate_limited")
    assert not origin.has_pending_connection
    assert another_user(gateway, protocol).try_tunnel(origin.authority).status == 200
    assert_ends_cleanly(*tunnels[0])
    gateway.records(2)
    assert gateway.client(protocol).try_tunnel(origin.authority).status == 200


@pytest.mark.cpu_heavy
def test_a_user_gets_4096_tunnels_by_default(lab):
    origin = Listener(lab)
    gateway = Gateway(lab, servers=[rule(origin)])

    for _ in range(8):
        client = gateway.client("h2")
        tunnels = [client.begin("CONNECT", origin.authority) for _ in range(512)]
        assert {(origin.accept() and tunnel.read_response().status) for tunnel in tunnels} == {200}

    assert_refused(gateway, gateway.client("h2").try_tunnel(origin.authority), "rate_limited")


def test_bandwidth_is_shared_by_a_users_transfers_in_both_directions(lab, protocol):
    origin = Nginx(lab)
    size = 1024 * KiB
    rate = 1024 * KiB
    (origin.files / "large").write_bytes(random_bytes(size))
    gateway = Gateway(lab, servers=[rule(origin)], limits={"bandwidth_per_identity": rate})
    client = gateway.client(protocol)

    start = time.monotonic()
    downloads = [client.send("GET", origin.url("/large")) for _ in range(2)]
    assert client.request("PUT", origin.url("/copy"), body=random_bytes(size)).status == 201
    assert [download.whole_response().body for download in downloads] == [random_bytes(size)] * 2

    # One second's worth is a free burst, and the last read of each transfer is paid for afterwards.
    assert time.monotonic() - start > (3 * size - rate - 3 * 256 * KiB) / rate
    assert (origin.files / "copy").read_bytes() == random_bytes(size)


def test_a_request_that_starts_over_the_bandwidth_still_ends(lab, protocol):
    origin = Nghttpd(lab, "http")
    sink = Listener(lab)
    gateway = Gateway(lab, servers=[rule(origin, sink, protocol="h2c")], limits={"bandwidth_per_identity": "64KiB"})
    client = gateway.client(protocol)
    gateway.client("h2").tunnel(sink.authority).send(bytes(100 * KiB))
    sink.accept().read(70 * KiB)

    assert [client.get(origin.url()).status for _ in range(2)] == [200, 200]
    assert [record["outcome"] for record in gateway.records(2)] == ["ok", "ok"]
