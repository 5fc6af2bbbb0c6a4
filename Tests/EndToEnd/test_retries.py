"""A request is retried only where that can't make it happen twice."""

import pytest
from h2.errors import ErrorCodes
from hyperframe.frame import GoAwayFrame

from harness.assertions import assert_refused
from harness.configuration import rule
from harness.gateway import Gateway
from harness.http2 import Http2Connection
from harness.origins import GREETING, Nghttpd, Nginx
from harness.scripted import H2cOrigin, Http1Origin
from harness.scripted_steps import assert_answered, gateway_for_origin, next_exchange_on_connection, next_request
from harness.streams import KiB
from harness.traffic import random_bytes

pytestmark = pytest.mark.through_agent


def reuse_of_attempts(record):
    return [attempt["isReusedConnection"] for attempt in record["transactionMetrics"]]


def close_connection(origin, served):
    if isinstance(origin, H2cOrigin):
        served.connection.transport.close()
        origin.connection = None
    else:
        served.connection.close()


def send_into_a_closing_connection(client, origin, method, body=b""):
    """Sends a request on a pooled connection, which the server reads and then closes unanswered."""
    first = client.send("GET", origin.url())
    served = next_request(origin)
    assert_answered(first, served)
    exchange = client.send(method, origin.url("/again"), body=body)
    served = next_exchange_on_connection(served)
    served.read_request()
    assert served.read_to_end() == body
    close_connection(origin, served)
    return exchange


def refuse(served):
    with served.connection.locked():
        served.connection.h2.reset_stream(served.stream_id, ErrorCodes.REFUSED_STREAM)


@pytest.mark.parametrize(
    ("method", "size"), [("GET", 0), ("DELETE", 0), ("PUT", 256 * KiB), ("PROPFIND", 90), ("MKCOL", 0), ("QUERY", 9)]
)
def test_an_idempotent_request_survives_a_stale_connection(lab, protocol, scripted_origin, method, size):
    gateway = gateway_for_origin(lab, scripted_origin)

    exchange = send_into_a_closing_connection(gateway.client(protocol), scripted_origin, method, random_bytes(size))

    served = scripted_origin.next_exchange()
    request = served.read_request()
    assert (request.method, request.target, served.read_to_end()) == (method, "/again", random_bytes(size))
    assert_answered(exchange, served)
    assert reuse_of_attempts(gateway.records(2)[1]) == [True, False]


@pytest.mark.parametrize(
    ("method", "size"),
    [("POST", 0), ("POST", 10), ("PATCH", 10), ("LOCK", 10), ("propfind", 0), ("PUT", 256 * KiB + 1)],
)
def test_an_unsafe_or_large_request_is_never_replayed(lab, protocol, scripted_origin, method, size):
    gateway = gateway_for_origin(lab, scripted_origin)

    exchange = send_into_a_closing_connection(gateway.client(protocol), scripted_origin, method, random_bytes(size))

    assert reuse_of_attempts(assert_refused(gateway, exchange.whole_response(), "connection_terminated")) == [True]
    assert not scripted_origin.has_pending_connection


def test_a_stale_connection_earns_only_one_retry(lab, protocol, scripted_origin):
    gateway = gateway_for_origin(lab, scripted_origin)
    exchange = send_into_a_closing_connection(gateway.client(protocol), scripted_origin, "GET")

    close_connection(scripted_origin, next_request(scripted_origin))

    record = assert_refused(gateway, exchange.whole_response(), "connection_terminated")
    assert reuse_of_attempts(record) == [True, False]
    assert not scripted_origin.has_pending_connection


def test_a_request_whose_response_has_begun_is_not_retried(lab, protocol):
    origin = Http1Origin(lab)
    client = gateway_for_origin(lab, origin).client(protocol)
    first = client.send("GET", origin.url())
    served = next_request(origin)
    assert_answered(first, served)
    second = client.send("GET", origin.url())
    next_exchange_on_connection(served).read_request()

    served.connection.send(b"HTTP/1.1 200 OK\r\nContent-")
    served.connection.close()

    assert second.whole_response().status == 502
    assert not origin.has_pending_connection


def test_a_refused_post_moves_to_a_new_stream(lab, protocol):
    origin = H2cOrigin(lab)
    gateway = gateway_for_origin(lab, origin)
    exchange = gateway.client(protocol).send("POST", origin.url(), body=b"order")

    for _ in range(4):
        refuse(next_request(origin))

    served = next_request(origin)
    assert served.read_to_end() == b"order"
    assert_answered(exchange, served)
    assert len(gateway.record()["transactionMetrics"]) == 5


def test_a_server_that_refuses_every_stream_is_given_up_on(lab, protocol):
    origin = H2cOrigin(lab)
    gateway = gateway_for_origin(lab, origin)
    exchange = gateway.client(protocol).send("GET", origin.url())

    for _ in range(5):
        refuse(next_request(origin))

    assert exchange.whole_response().status == 502
    assert len(gateway.record()["transactionMetrics"]) == 5


def test_goaway_moves_only_the_requests_that_it_left_unhandled(lab, protocol):
    origin = H2cOrigin(lab)
    # Both requests must use one upstream connection, and each worker has its own pool.
    gateway = gateway_for_origin(lab, origin, workers=1)
    client = gateway.client(protocol)
    handled = client.send("POST", origin.url(), body=b"first")
    served = next_request(origin)
    unhandled = client.send("POST", origin.url(), body=b"second")
    assert next_request(origin).read_to_end() == b"second"

    origin.connection.send_raw(GoAwayFrame(last_stream_id=served.stream_id).serialize())

    moved = lab.own(Http2Connection(origin.accept(), is_client=False)).next_exchange()
    assert moved.read_to_end() == b"second"
    assert_answered(unhandled, moved)
    assert_answered(handled, served)
    assert [reuse_of_attempts(record) for record in gateway.records(2)] == [[False], [True, False]]


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_server_that_allows_one_stream_at_a_time_serves_a_burst(lab, protocol, scheme):
    origin = Nghttpd(lab, scheme, ["--max-concurrent-streams=1", "--echo-upload"])
    client = Gateway(lab, servers=[rule(origin, protocol="h2c" if scheme == "http" else "h2")]).client(protocol)
    bodies = [b"order %d" % number for number in range(30)]

    exchanges = [client.send("POST", origin.url(), body=body) for body in bodies]

    assert [exchange.whole_response().body for exchange in exchanges] == bodies


def test_a_server_that_retires_its_connections_loses_no_request(lab, protocol):
    origin = Nginx(lab, http2=True, extra="keepalive_requests 10;")
    client = Gateway(lab, servers=[rule(origin, protocol="h2c")]).client(protocol)

    exchanges = [client.send("GET", origin.url()) for _ in range(30)]

    responses = [exchange.whole_response() for exchange in exchanges]
    assert {response.body for response in responses} == {GREETING}
    assert len({response.headers["x-connection"] for response in responses}) >= 3


@pytest.mark.parametrize(("size", "is_sent_again"), [(256 * KiB, True), (256 * KiB + 1, False)])
def test_the_agent_repeats_a_request_with_a_body_to_a_direct_host(lab, size, is_sent_again):
    origin = Http1Origin(lab)
    client = gateway_for_origin(lab, origin, direct="127.0.0.1").client("agent")
    url = origin.url(host="127.0.0.1")
    first = client.send("GET", url)
    served = next_request(origin)
    assert_answered(first, served)
    exchange = client.send("PROPFIND", url, body=random_bytes(size))
    served = next_exchange_on_connection(served)
    served.read_request()
    served.read_to_end()

    served.connection.close()

    if is_sent_again:
        served = next_request(origin)
        assert served.read_to_end() == random_bytes(size)
        assert_answered(exchange, served)
    else:
        assert (exchange.whole_response().status, origin.has_pending_connection) == (502, False)
