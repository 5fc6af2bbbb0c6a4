"""Each configurable timeout ends the wait that it covers, and no other."""

import contextlib
import time

import pytest
from hyperframe.frame import HeadersFrame

from harness.assertions import assert_carries_both_ways, assert_delivered, assert_refused
from harness.configuration import rule
from harness.gateway import Gateway
from harness.http1 import Http1Exchange
from harness.origins import ClosedPort, Nginx
from harness.scripted import BlackHole, H2cOrigin, Http1Origin, Listener
from harness.scripted_steps import assert_answered, gateway_for_origin, next_request
from harness.streams import SocketStream
from harness.waiting import wait_until

SHORT = "200ms"
# The timeout of scenarios that must get something done before the time is up, even on a busy machine.
LONG = "3s"
BEYOND_LONG = 3.5


def assert_timed_out(gateway, response, outcome):
    duration = assert_refused(gateway, response, outcome)["taskInterval"]["duration"]
    # Not before its time, and before the shortest default could have done it.
    assert 0.15 < duration < 5


def test_a_silent_name_server(lab, protocol):
    origin = ClosedPort(lab)
    gateway = Gateway(lab, servers=[rule(origin, host="slow.test")], timeouts={"dns": SHORT})
    lab.dns.answering.clear()

    assert_timed_out(gateway, gateway.client(protocol).get(origin.url(host="slow.test")), "dns_timeout")


def test_a_dial_that_is_never_answered(lab, protocol):
    origin = BlackHole(lab)
    gateway = Gateway(lab, servers=[rule(origin)], timeouts={"connect": SHORT})
    client = gateway.client(protocol)

    assert_timed_out(gateway, client.try_tunnel(origin.authority), "connection_timeout")
    assert_timed_out(gateway, client.get(origin.url()), "connection_timeout")


def test_a_server_that_never_finishes_its_handshake(lab, protocol):
    origin = Listener(lab, scheme="https")
    gateway = Gateway(lab, servers=[rule(origin)], timeouts={"connect": SHORT})

    assert_timed_out(gateway, gateway.client(protocol).get(origin.url()), "connection_timeout")


def test_a_server_that_never_responds(lab, protocol, scripted_origin):
    servers = [rule(scripted_origin, protocol=scripted_origin.protocol)]
    gateway = Gateway(lab, servers=servers, timeouts={"response": SHORT})

    exchange = gateway.client(protocol).send("GET", scripted_origin.url())
    scripted_origin.next_exchange()

    assert_timed_out(gateway, exchange.whole_response(), "http_response_timeout")


def test_an_idle_tunnel_is_closed(lab, protocol):
    origin = Listener(lab)
    gateway = Gateway(lab, servers=[rule(origin)], timeouts={"idle": SHORT})

    tunnel = gateway.client(protocol).tunnel(origin.authority)

    assert tunnel.read_until_closed() == b""
    assert origin.accept().read_until_closed() == b""
    assert gateway.record()["outcome"] == "idle_timeout"


def test_an_idle_body_is_cut_short(lab, protocol):
    origin = Http1Origin(lab)
    gateway = Gateway(lab, servers=[rule(origin)], timeouts={"idle": LONG})
    exchange = gateway.client(protocol).send("GET", origin.url())

    next_request(origin).start_response(200)

    assert exchange.read_response().status == 200
    with pytest.raises(ConnectionError):
        exchange.read_to_end()
    assert gateway.record()["outcome"] == "idle_timeout"


def test_no_timeout_ends_a_tunnel_that_moves_in_one_direction(lab, protocol):
    origin = Listener(lab)
    timeouts = dict.fromkeys(["handshake", "head", "keep_alive", "connect", "response", "idle"], LONG)
    gateway = Gateway(lab, servers=[rule(origin)], timeouts=timeouts)
    tunnel = gateway.client(protocol).tunnel(origin.authority)
    peer = origin.accept()

    for _ in range(14):
        time.sleep(BEYOND_LONG / 14)
        assert_delivered(peer, tunnel, b"tick")

    assert_carries_both_ways(tunnel, peer)


def test_a_client_that_never_starts_its_handshake(lab):
    gateway = Gateway(lab, timeouts={"handshake": SHORT})
    connection = lab.own(SocketStream.dial(gateway.port))
    # The default would end it after ten seconds.
    connection.socket.settimeout(5)

    assert connection.read_until_closed() == b""
    gateway.admin.expect_metric("sallyport_handshake_failures_total", 1)


def test_a_head_that_trickles_in_gets_408(lab):
    gateway = Gateway(lab, timeouts={"head": LONG})
    connection = gateway.client("http/1.1").dial()
    connection.send(b"GET http://app.test/ HTTP/1.1\r\nX-Slow: ")

    def is_refused_after_one_more_byte():
        with contextlib.suppress(ConnectionError):
            connection.send(b"a")
        return gateway.admin.transactions()

    wait_until(is_refused_after_one_more_byte, "the head to time out", interval=0.1)
    assert_refused(gateway, Http1Exchange(connection).whole_response(), "request_timeout")


def test_an_http2_head_that_never_ends_closes_the_connection(lab):
    connection = Gateway(lab, timeouts={"head": LONG}).client("h2").connection

    connection.send_raw(HeadersFrame(stream_id=1, data=b"\x82").serialize())

    wait_until(lambda: connection.has_ended, "the connection to close")


def test_a_connection_that_never_authenticated_may_idle_only_briefly(lab, protocol):
    gateway = Gateway(lab, timeouts={"head": LONG})
    unauthenticated = gateway.client(protocol, certificate=None)
    authenticated = gateway.client(protocol)

    assert authenticated.get("http://unlisted.test/").status == 403
    assert unauthenticated.get("http://unlisted.test/").status == 407

    gateway.admin.expect_metric("sallyport_open_connections", 1)
    assert authenticated.get("http://unlisted.test/").status == 403
    assert authenticated.connections_made == 1


def test_an_unused_connection_is_closed_after_keep_alive(lab, protocol):
    origin = Nginx(lab)
    gateway = Gateway(lab, servers=[rule(origin)], timeouts={"keep_alive": LONG})

    assert gateway.client(protocol).get(origin.url()).status == 200

    gateway.admin.expect_metric("sallyport_open_connections", 0)


def test_an_upload_may_pause_for_longer_than_the_response_timeout(lab, protocol):
    origin = H2cOrigin(lab)
    exchange = gateway_for_origin(lab, origin, timeouts={"response": LONG}).client(protocol).begin("POST", origin.url())
    exchange.send(bytes(70_000))
    served = next_request(origin)
    served.read(70_000)

    time.sleep(BEYOND_LONG)

    exchange.finish()
    assert_answered(exchange, served)
