"""Bounds on the number of upstream connections."""

from harness.configuration import on_loopback, rule
from harness.gateway import Gateway
from harness.origins import Nghttpd, Nginx
from harness.scripted import Listener
from harness.waiting import wait_until


def test_a_burst_shares_the_connections_that_come_free(lab):
    # While nginx waits for a core, the kernel fills its backlog with connections of which none comes free.
    origin = Nginx(lab, backlog=32)
    gateway = Gateway(lab, servers=[rule(origin)])
    client = gateway.client("h2")

    gateway.process.freeze()
    exchanges = [client.send("GET", origin.url()) for _ in range(1000)]
    gateway.process.thaw()

    assert len({exchange.whole_response().headers["x-connection"] for exchange in exchanges}) < 500


def test_a_burst_of_requests_that_all_wait_gets_a_connection_for_each(lab):
    origin = Listener(lab)
    client = Gateway(lab, servers=[rule(origin)]).client("h2")

    for _ in range(300):
        client.send("GET", origin.url())

    assert {origin.accept().read(3) for _ in range(300)} == {b"GET"}


def test_idle_http2_connections_count_against_the_limit(lab):
    origin = Nghttpd(lab, "http")
    names = [f"n{number}.app.test" for number in range(20)]
    servers = [rule(origin, host="*.app.test", protocol="h2c")]
    gateway = Gateway(lab, servers=servers, dns=on_loopback(*names), limits={"idle_server_connections": 2})
    client = gateway.client("h2")
    before = gateway.process.descriptor_count

    assert {client.get(origin.url(host=name)).status for name in names} == {200}

    wait_until(lambda: gateway.process.descriptor_count == before + 2, "all but two connections to close")
