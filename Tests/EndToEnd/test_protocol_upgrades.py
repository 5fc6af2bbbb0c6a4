"""Upgrades other than a browser's WebSocket: any method, a body, or several offers, as Docker and Kubernetes send."""

import pytest

from harness.assertions import assert_carries_both_ways, assert_ends_cleanly
from harness.scripted import Http1Origin
from harness.scripted_steps import assert_answered, gateway_for_origin, next_exchange_on_connection, next_request
from harness.streams import MiB
from harness.traffic import BackgroundWriter, random_bytes

pytestmark = pytest.mark.through_agent

OFFER = [("connection", "Upgrade"), ("upgrade", "tcp")]
SWITCH = b"HTTP/1.1 101 UPGRADED\r\nConnection: Upgrade\r\nUpgrade: tcp\r\n\r\n"


@pytest.fixture
def origin(lab):
    return Http1Origin(lab)


@pytest.fixture
def client(lab, origin, http1):
    return gateway_for_origin(lab, origin).client(http1)


def assert_switches(exchange, served):
    served.connection.send(SWITCH)
    response = exchange.read_response()
    assert (response.status, response.headers["upgrade"]) == (101, "tcp")
    assert_carries_both_ways(exchange.connection, served.connection)
    assert_ends_cleanly(exchange.connection, served.connection)


@pytest.mark.parametrize("method", ["GET", "POST"])
def test_an_upgrade_keeps_its_method_and_its_length_of_zero(client, origin, method):
    exchange = client.send(method, origin.url("/attach"), [*OFFER, ("content-length", "0")])

    served = origin.next_exchange()
    request = served.read_request()

    assert (request.method, request.headers["upgrade"], request.headers["content-length"]) == (method, "tcp", "0")
    assert_switches(exchange, served)


@pytest.mark.parametrize("size", [30, 2 * MiB])
@pytest.mark.parametrize("is_chunked", [False, True])
def test_an_upgrade_keeps_its_body(client, origin, size, is_chunked):
    exchange = client.begin("POST", origin.url(), OFFER + ([] if is_chunked else [("content-length", size)]))
    BackgroundWriter(exchange, [random_bytes(size)])

    served = origin.next_exchange()

    assert (served.read_request().headers["upgrade"], served.read_to_end()) == ("tcp", random_bytes(size))
    assert_switches(exchange, served)


def test_a_101_may_come_before_the_body_has_ended(client, origin):
    exchange = client.begin("POST", origin.url(), OFFER, b"first")
    served = next_request(origin)
    served.connection.send(SWITCH + b"greeting")
    assert served.read(5) == b"first"

    exchange.finish_with(b"second")

    assert served.read_to_end() == b"second"
    assert (exchange.read_response().status, exchange.read(8)) == (101, b"greeting")
    assert_carries_both_ways(exchange.connection, served.connection)


def test_a_declined_upgrade_with_a_body_is_an_ordinary_exchange(lab, origin, http1):
    # The agent sends an upgrade on a connection of its own. Both requests must share a pool, and each worker has one.
    client = gateway_for_origin(lab, origin, workers=1).client(http1)
    exchange = client.send("POST", origin.url(), OFFER, b"question")
    served = origin.next_exchange()
    assert (served.read_request().headers["upgrade"], served.read_to_end()) == ("tcp", b"question")

    assert_answered(exchange, served)

    assert_answered(client.send("GET", origin.url()), next_request_on(served))


def test_bytes_after_the_body_wait_for_the_switch(client, origin):
    exchange = client.begin("POST", origin.url(), [*OFFER, ("content-length", "4")], b"bodyGET /smuggled")
    served = next_request(origin)
    assert served.read_to_end() == b"body"

    assert_answered(exchange, served)

    assert exchange.connection.read_until_closed() == b""
    served.connection.finish()
    assert served.connection.read_until_closed() == b""


def test_every_offer_but_http_itself_reaches_the_server(client, origin):
    exchange = client.send("GET", origin.url(), [("connection", "upgrade"), ("upgrade", "SPDY/3.1, h2c, tcp")])

    served = origin.next_exchange()

    assert served.read_request().headers["upgrade"] == "SPDY/3.1, tcp"
    assert_switches(exchange, served)


def next_request_on(served):
    served = next_exchange_on_connection(served)
    served.read_request()
    return served
