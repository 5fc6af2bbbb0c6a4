"""Both hops agree on where each message ends, or it is not passed on."""

import pytest
from h2.errors import ErrorCodes

from harness.assertions import assert_delivered, assert_refused, last_attempt
from harness.http1 import Http1Exchange
from harness.scripted import H2cOrigin, Http1Origin
from harness.scripted_steps import (
    assert_answered,
    gateway_for_origin,
    next_exchange_on_connection,
    next_request,
    respond_with_headers_only,
)

pytestmark = pytest.mark.through_agent

AMBIGUOUS_FIELDS = {
    "length and chunks": b"Content-Length: 5\r\nTransfer-Encoding: chunked",
    "a list of two lengths": b"Content-Length: 5, 6",
    "signed length": b"Content-Length: +5",
    "space before the colon": b"Content-Length : 5",
    "CR in a value": b"Content-Length: 5\r\nX-Note: a\rb",
    "LF in a value": b"Content-Length: 5\r\nX-Note: a\nb",
    "unknown coding": b"Transfer-Encoding: xchunked",
}
AMBIGUOUS_HTTP2_FIELDS = {
    "length and chunks": [("content-length", "5"), ("transfer-encoding", "chunked")],
    "two lengths": [("content-length", "5"), ("content-length", "6")],
    "space after the name": [("x-note ", "a")],
    "CR in a value": [("x-note", "a\rb")],
    "LF in a value": [("x-note", "a\nb")],
}


@pytest.mark.parametrize(
    ("method", "status", "lengths"),
    [("HEAD", 200, ["1234"]), ("HEAD", 200, []), ("GET", 204, []), ("GET", 304, []), ("GET", 304, ["1234"])],
    ids=["HEAD with a length", "HEAD", "204", "304", "304 with a length"],
)
def test_no_body_is_awaited_and_no_framing_added(lab, protocol, scripted_origin, method, status, lengths):
    client = gateway_for_origin(lab, scripted_origin).client(protocol)
    exchange = client.send(method, scripted_origin.url())
    served = next_request(scripted_origin)

    respond_with_headers_only(served, status, [("content-length", length) for length in lengths])

    response = exchange.whole_response()
    assert (response.status, response.body, response.headers.all("content-length")) == (status, b"", lengths)
    assert "transfer-encoding" not in response.headers

    exchange = client.send("GET", scripted_origin.url())
    served = next_exchange_on_connection(served)
    served.read_request()
    assert_answered(exchange, served)
    assert client.connections_made == 1


def test_a_request_without_a_body_gains_no_framing(lab, protocol, scripted_origin):
    gateway_for_origin(lab, scripted_origin).client(protocol).send("GET", scripted_origin.url())
    served = scripted_origin.next_exchange()

    assert not {"content-length", "transfer-encoding"} & dict(served.read_request().headers.pairs).keys()
    assert served.read_to_end() == b""


@pytest.mark.parametrize("fault", [*AMBIGUOUS_FIELDS, "folded line"])
def test_an_ambiguous_http1_request_gets_400_and_ends_its_connection(lab, scripted_origin, fault):
    gateway = gateway_for_origin(lab, scripted_origin)
    connection = gateway.client("http/1.1").dial()
    start = f"POST {scripted_origin.url()} HTTP/1.1\r\nHost: {scripted_origin.authority}\r\n".encode()
    headers = AMBIGUOUS_FIELDS.get(fault, b"X-Note: a\r\n Content-Length: 5")

    connection.send(start + headers + b"\r\n\r\n0\r\n\r\n")

    assert_refused(gateway, Http1Exchange(connection).whole_response(), "bad_request")
    assert connection.read_until_closed() == b""
    assert not scripted_origin.has_pending_connection


@pytest.mark.parametrize("fault", AMBIGUOUS_HTTP2_FIELDS)
def test_an_ambiguous_http2_request_is_reset(lab, fault):
    origin = Http1Origin(lab)
    gateway = gateway_for_origin(lab, origin)

    exchange = gateway.client("h2").begin("POST", origin.url(), AMBIGUOUS_HTTP2_FIELDS[fault], b"hello")

    exchange.connection.wait_for(lambda: exchange.reset_code is not None, "the reset")
    assert exchange.reset_code == ErrorCodes.PROTOCOL_ERROR
    # nghttp2 resets a stream with ambiguous framing by itself. For a bad character, the gateway answers first.
    if fault in ("length and chunks", "two lengths"):
        with pytest.raises(ConnectionResetError):
            exchange.read_response()
    else:
        assert exchange.read_response().status == 400
    assert gateway.record()["outcome"] == "bad_request"
    assert not origin.has_pending_connection


@pytest.mark.parametrize("rest", [b"", b"lo, and more"], ids=["shorter", "longer"])
def test_an_http2_body_that_differs_from_its_length_never_looks_complete(lab, scripted_origin, rest):
    client = gateway_for_origin(lab, scripted_origin).client("h2")
    exchange = client.begin("POST", scripted_origin.url(), [("content-length", "5")])
    served = next_request(scripted_origin)
    assert_delivered(exchange, served, b"hel")

    with client.connection.locked():
        client.connection.h2.send_data(exchange.stream_id, rest, end_stream=True)

    with pytest.raises(ConnectionError):
        served.read_to_end()


@pytest.mark.parametrize("fault", AMBIGUOUS_FIELDS)
def test_an_ambiguous_http1_response_becomes_502_and_ends_its_connection(lab, protocol, fault):
    origin = Http1Origin(lab)
    gateway = gateway_for_origin(lab, origin)
    exchange = gateway.client(protocol).send("GET", origin.url())
    served = next_request(origin)

    served.connection.send(b"HTTP/1.1 200 OK\r\n" + AMBIGUOUS_FIELDS[fault] + b"\r\n\r\n0\r\n\r\n")

    assert_refused(gateway, exchange.whole_response(), "http_protocol_error")
    assert served.connection.read_until_closed() == b""


@pytest.mark.parametrize("fault", AMBIGUOUS_HTTP2_FIELDS)
def test_an_ambiguous_http2_response_becomes_502(lab, protocol, fault):
    origin = H2cOrigin(lab)
    gateway = gateway_for_origin(lab, origin)
    exchange = gateway.client(protocol).send("GET", origin.url())

    next_request(origin).start_response(200, AMBIGUOUS_HTTP2_FIELDS[fault])

    assert_refused(gateway, exchange.whole_response(), "http_protocol_error")


@pytest.mark.parametrize("framing", [[("content-length", "100")], []], ids=["counted", "open-ended"])
@pytest.mark.parametrize("death", ["reset", "close"])
def test_a_server_that_dies_in_mid_body_leaves_it_visibly_short(lab, protocol, framing, death):
    origin = H2cOrigin(lab)
    gateway = gateway_for_origin(lab, origin)
    exchange = gateway.client(protocol).send("GET", origin.url())
    served = next_request(origin)
    served.start_response(200, framing)
    exchange.read_response()
    assert_delivered(served, exchange, b"the beginning")

    if death == "reset":
        served.abort()
    else:
        served.connection.transport.close()

    with pytest.raises(ConnectionError):
        exchange.read_to_end()
    record = gateway.record()
    assert (record["outcome"], last_attempt(record)["responseEndDate"]) == ("http_response_incomplete", None)


def test_a_reset_is_no_end_for_a_body_that_ends_with_its_connection(lab, protocol):
    origin = Http1Origin(lab)
    gateway = gateway_for_origin(lab, origin)
    exchange = gateway.client(protocol).send("GET", origin.url())
    served = next_request(origin)
    served.connection.send(b"HTTP/1.0 200 OK\r\n\r\n")
    exchange.read_response()
    assert_delivered(served.connection, exchange, b"the beginning")

    served.abort()

    with pytest.raises(ConnectionError):
        exchange.read_to_end()
    assert gateway.record()["outcome"] == "http_response_incomplete"
