"""Connections to servers are shared where that is safe, and only there."""

import pytest

from harness.assertions import assert_refused, last_attempt
from harness.configuration import on_loopback, rule
from harness.gateway import Gateway
from harness.origins import GREETING, Nghttpd, Nginx
from harness.scripted import H2cOrigin, Http1Origin
from harness.waiting import wait_until


def answer(served):
    served.read_request()
    served.respond(200)


@pytest.mark.parametrize(
    ("scheme", "spoken"), [("http", "http/1.1"), ("https", "http/1.1"), ("https", "h2"), ("http", "h2c")]
)
def test_one_connection_serves_client_after_client(lab, protocol, scheme, spoken):
    origin = Nginx(lab, scheme, http2=spoken != "http/1.1")
    # The clients must share one connection pool, and each worker has its own.
    gateway = Gateway(lab, servers=[rule(origin, protocol=spoken)], workers=1)

    responses = [gateway.client(protocol, certificate=user).get(origin.url()) for user in ("alice", "carol", "dave")]

    assert len({response.headers["x-connection"] for response in responses}) == 1
    assert [last_attempt(record)["isReusedConnection"] for record in gateway.records(3)] == [False, True, True]


def test_concurrent_requests_share_one_http2_connection(lab, protocol):
    origin = H2cOrigin(lab)
    # The clients must share one connection pool, and each worker has its own.
    client = Gateway(lab, servers=[rule(origin, protocol="h2c")], workers=1).client(protocol)

    exchanges = [client.send("GET", origin.url(f"/{number}")) for number in range(20)]
    for served in reversed([origin.next_exchange() for _ in exchanges]):
        served.respond(body=served.read_request().target.encode())

    assert [exchange.whole_response().body for exchange in exchanges] == [b"/%d" % number for number in range(20)]
    assert not origin.has_pending_connection


@pytest.mark.parametrize("kind", [Nginx, Nghttpd])
def test_a_burst_on_a_cold_pool_is_served_whole(lab, kind):
    origin = kind(lab, "https")
    client = Gateway(lab, servers=[rule(origin)]).client("h2")

    exchanges = [client.send("GET", origin.url()) for _ in range(150)]

    assert {exchange.whole_response().body for exchange in exchanges} == {GREETING}


@pytest.mark.parametrize("http2", [False, True], ids=["to-http/1.1", "to-h2"])
def test_a_connection_verified_for_one_name_serves_no_other(lab, http2):
    origin = Nginx(lab, "https", http2=http2)
    gateway = Gateway(lab, servers=[rule(origin, host="*.test")], dns=on_loopback("app.test", "other.test"))
    client = gateway.client("h2")

    assert client.get(origin.url()).status == 200
    assert_refused(gateway, client.get(origin.url(host="other.test")), "tls_certificate_error")


def test_a_plain_connection_never_serves_https(lab):
    origin = Nginx(lab, "http")
    gateway = Gateway(lab, servers=[rule(origin)])
    client = gateway.client("h2")

    assert client.get(origin.url()).status == 200
    assert_refused(gateway, client.get(f"https://{origin.authority}/"), "tls_protocol_error")


def test_a_pooled_connection_does_not_bypass_the_rules(lab, protocol):
    origin = Nginx(lab)
    # The clients must share one connection pool, and each worker has its own.
    gateway = Gateway(lab, servers=[rule(origin)], workers=1)

    assert gateway.client(protocol, certificate="alice").get(origin.url()).status == 200
    assert_refused(gateway, gateway.client(protocol, certificate="bob").get(origin.url()), "not_allowed")


@pytest.mark.parametrize(
    "response",
    [
        b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 0\r\n\r\n",
        b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\nHTTP/1.1 418 Unasked\r\nContent-Length: 0\r\n\r\n",
    ],
    ids=["Connection: close", "bytes after the response"],
)
def test_a_connection_that_is_unsafe_to_reuse_is_not_reused(lab, protocol, response):
    origin = Http1Origin(lab)
    client = Gateway(lab, servers=[rule(origin)]).client(protocol)
    first = client.send("GET", origin.url())
    served = origin.next_exchange()
    served.read_request()
    served.connection.send(response)
    assert first.whole_response().status == 200

    second = client.send("GET", origin.url())
    answer(origin.next_exchange())

    assert second.whole_response().status == 200


def test_a_connection_that_the_server_closed_while_idle_is_replaced(lab, protocol):
    origin = Http1Origin(lab)
    client = Gateway(lab, servers=[rule(origin)]).client(protocol)
    first = client.send("GET", origin.url())
    served = origin.next_exchange()
    answer(served)
    first.whole_response()
    served.connection.finish()
    assert served.connection.read_until_closed() == b""

    second = client.send("POST", origin.url())
    answer(origin.next_exchange())

    assert second.whole_response().status == 200


def test_an_idle_connection_is_closed_after_the_pool_timeout(lab, scripted_origin):
    servers = [rule(scripted_origin, protocol=scripted_origin.protocol)]
    gateway = Gateway(lab, servers=servers, timeouts={"pool": "200ms"})
    client = gateway.client("h2")
    without_server = gateway.process.descriptor_count

    exchange = client.send("GET", scripted_origin.url())
    answer(scripted_origin.next_exchange())

    assert exchange.whole_response().status == 200
    wait_until(lambda: gateway.process.descriptor_count == without_server, "the connection to close")


def test_idle_connections_are_bounded(lab):
    origin = Http1Origin(lab)
    gateway = Gateway(lab, servers=[rule(origin)], limits={"idle_server_connections": 2})
    client = gateway.client("h2")
    without_server = gateway.process.descriptor_count

    exchanges = [client.send("GET", origin.url()) for _ in range(5)]
    for served in [origin.next_exchange() for _ in exchanges]:
        answer(served)

    assert [exchange.whole_response().status for exchange in exchanges] == [200] * 5
    wait_until(lambda: gateway.process.descriptor_count == without_server + 2, "three connections to close")
