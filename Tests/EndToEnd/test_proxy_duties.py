"""What RFC 9110 asks a proxy to add, count or answer itself."""

import time
from email.utils import parsedate_to_datetime

import pytest

from harness.assertions import assert_refused
from harness.http1 import Http1Exchange
from harness.scripted import Http1Origin
from harness.scripted_steps import gateway_for_origin, next_request

pytestmark = pytest.mark.through_agent


@pytest.fixture
def origin(lab):
    return Http1Origin(lab)


@pytest.fixture
def gateway(lab, origin):
    return gateway_for_origin(lab, origin, direct="127.0.0.1")


def assert_dated_now(response):
    assert abs(parsedate_to_datetime(response.headers["date"]).timestamp() - time.time()) < 60


def test_options_with_no_forward_left_is_answered_after_the_decision(gateway, protocol, origin):
    client = gateway.client(protocol)

    response = client.request("OPTIONS", origin.url(), [("max-forwards", "0")])

    assert (response.status, response.body, origin.has_pending_connection) == (200, b"", False)
    assert "GET" in response.headers["allow"]
    assert gateway.record()["outcome"] == "ok"
    refusal = client.request("OPTIONS", origin.url(host="unlisted.test"), [("max-forwards", "0")])
    assert_refused(gateway, refusal, "not_allowed")


@pytest.mark.parametrize(("method", "sent", "seen"), [("OPTIONS", "3", "2"), ("OPTIONS", "x", "x"), ("GET", "0", "0")])
def test_only_options_counts_the_hop(gateway, protocol, origin, method, sent, seen):
    gateway.client(protocol).send(method, origin.url(), [("max-forwards", sent)])

    assert origin.next_exchange().read_request().headers["max-forwards"] == seen


def test_the_agent_does_these_duties_for_a_direct_host(gateway, origin):
    client = gateway.client("agent")
    url = origin.url(host="127.0.0.1")
    assert client.request("OPTIONS", url, [("max-forwards", "0")]).status == 200

    exchange = client.send("OPTIONS", url, [("max-forwards", "1")])
    served = origin.next_exchange()

    assert served.read_request().headers["max-forwards"] == "0"
    served.respond(401, [("www-authenticate", "NTLM")])
    response = exchange.whole_response()
    assert response.headers["proxy-support"] == "Session-Based-Authentication"
    assert_dated_now(response)


def test_a_response_gets_a_date_only_if_it_has_none(gateway, protocol, origin):
    client = gateway.client(protocol)
    own = "Sun, 06 Nov 1994 08:49:37 GMT"
    responses = []

    for headers in ([], [("date", own)]):
        exchange = client.send("GET", origin.url())
        next_request(origin).respond(200, [*headers, ("connection", "close")])
        responses.append(exchange.whole_response())

    assert_dated_now(responses[0])
    assert responses[1].headers["date"] == own


def test_a_405_says_what_is_allowed(gateway, protocol, origin):
    response = gateway.client(protocol).request("TRACE", origin.url())

    assert response.status == 405
    assert {"GET", "POST", "TRACE"} & set(response.headers["allow"].split(", ")) == {"GET", "POST"}
    assert_dated_now(response)


def test_via_names_the_version_that_was_received(gateway, origin):
    exchange = Http1Exchange(gateway.client("http/1.1").dial())
    exchange.connection.send(f"GET {origin.url()} HTTP/1.0\r\n\r\n".encode())
    served = origin.next_exchange()

    assert served.read_request().headers["via"] == "1.0 sallyport"
    served.connection.send(b"HTTP/1.0 204 No Content\r\n\r\n")
    assert exchange.whole_response().headers["via"] == "1.0 sallyport"
