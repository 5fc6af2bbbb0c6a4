"""Timeouts on the real clock, sockets and resolver. These scenarios only wait for a deadline, and never race one.

Each timeout's exact moment, and what must not trigger it, is tested in Tests/Simulation/TimeoutTests.swift.
"""

from harness.assertions import assert_refused
from harness.configuration import rule
from harness.gateway import Gateway
from harness.origins import ClosedPort
from harness.scripted import BlackHole
from harness.streams import SocketStream

SHORT = "200ms"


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


def test_a_server_that_never_responds(lab, protocol, scripted_origin):
    servers = [rule(scripted_origin, protocol=scripted_origin.protocol)]
    gateway = Gateway(lab, servers=servers, timeouts={"response": SHORT})

    exchange = gateway.client(protocol).send("GET", scripted_origin.url())
    scripted_origin.next_exchange()

    assert_timed_out(gateway, exchange.whole_response(), "http_response_timeout")


def test_a_client_that_never_starts_its_handshake(lab):
    gateway = Gateway(lab, timeouts={"handshake": SHORT})
    connection = lab.own(SocketStream.dial(gateway.port))
    # The default would end it after ten seconds.
    connection.socket.settimeout(5)

    assert connection.read_until_closed() == b""
    gateway.admin.expect_metric("sallyport_handshake_failures_total", 1)
