"""Bounds on upstream connections, and the removal of those that can't be used."""

from harness.configuration import on_loopback, rule
from harness.gateway import Gateway
from harness.origins import Nghttpd, Nginx
from harness.scripted import H2cOrigin, Listener
from harness.scripted_steps import assert_answered, gateway_for_origin, next_request
from harness.streams import KiB, MiB
from harness.waiting import wait_until

SETTINGS_WITHOUT_STREAMS = bytes.fromhex("000006 04 00 00000000 0003 00000000")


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


def test_a_dead_http2_connection_is_replaced(lab):
    origin = H2cOrigin(lab)
    client = gateway_for_origin(lab, origin, timeouts={"response": "2s"}).client("h2")
    assert_answered(client.send("GET", origin.url()), next_request(origin))

    # As when a firewall forgets the connection: not even a PING is answered.
    origin.connection.transport.send = lambda frames: None

    wait_until(
        lambda: client.send("GET", origin.url()) and origin.has_pending_connection, "a new connection", interval=0.2
    )


def test_an_upload_that_is_stuck_after_its_response_keeps_no_connection(lab):
    origin = H2cOrigin(lab)
    gateway = gateway_for_origin(lab, origin, timeouts={"pool": "200ms"})
    exchange = gateway.client("h2").begin("POST", origin.url())
    served = next_request(origin)
    exchange.send(bytes(MiB + 10 * KiB))
    exchange.finish()
    exchange.connection.ping()

    served.respond(413)

    assert exchange.whole_response().status == 413
    wait_until(lambda: origin.connection.has_ended, "the connection to close")


def test_a_server_that_allows_no_stream_keeps_no_connection(lab):
    origin = Listener(lab)
    gateway = Gateway(lab, servers=[rule(origin, protocol="h2c")], timeouts={"pool": "200ms", "response": "200ms"})
    exchange = gateway.client("h2").send("GET", origin.url())
    peer = origin.accept()

    peer.send(SETTINGS_WITHOUT_STREAMS)

    assert exchange.whole_response().status == 504
    assert peer.read_to_end().startswith(b"PRI * HTTP/2.0")


def test_idle_http2_connections_count_against_the_limit(lab):
    origin = Nghttpd(lab, "http")
    names = [f"n{number}.app.test" for number in range(20)]
    servers = [rule(origin, host="*.app.test", protocol="h2c")]
    gateway = Gateway(lab, servers=servers, dns=on_loopback(*names), limits={"idle_server_connections": 2})
    client = gateway.client("h2")
    before = gateway.process.descriptor_count

    assert {client.get(origin.url(host=name)).status for name in names} == {200}

    wait_until(lambda: gateway.process.descriptor_count == before + 2, "all but two connections to close")
