"""A client that shuts its sending side after the request, as netcat does, still gets its answer."""

import time

import pytest

from harness.assertions import assert_delivered
from harness.scripted import Http1Origin
from harness.scripted_steps import gateway_for_origin, next_request

pytestmark = pytest.mark.through_agent

# Longer than the gateway waits before it probes the client.
SLOW = 1.5


@pytest.fixture
def origin(lab):
    return Http1Origin(lab)


@pytest.fixture
def gateway(lab, origin):
    return gateway_for_origin(lab, origin)


def test_a_slow_response_reaches_a_client_that_has_finished_sending(gateway, http1, origin):
    exchange = gateway.client(http1).send("GET", origin.url())
    exchange.connection.finish()
    served = next_request(origin)

    time.sleep(SLOW)
    served.start_response(200, payload=b"late")
    served.finish()

    response = exchange.whole_response()
    assert (response.status, response.body) == (200, b"late")
    assert gateway.record()["outcome"] == "ok"


@pytest.mark.parametrize("framing", [[], [("content-length", "8")]], ids=["chunked", "counted"])
def test_a_pause_in_the_body_does_not_cut_such_a_client_off(gateway, http1, origin, framing):
    exchange = gateway.client(http1).send("GET", origin.url())
    served = next_request(origin)
    served.start_response(200, framing, b"slow")
    assert (exchange.read_response().status, exchange.read(4)) == (200, b"slow")
    exchange.connection.finish()

    time.sleep(SLOW)
    served.finish_with(b"page")

    assert exchange.read_to_end() == b"page"


@pytest.mark.parametrize("has_begun", [False, True], ids=["before the head", "in the body"])
def test_a_client_that_has_closed_is_still_noticed_while_the_server_is_silent(gateway, http1, origin, has_begun):
    exchange = gateway.client(http1).send("GET", origin.url())
    served = next_request(origin)
    if has_begun:
        served.start_response(200)
        exchange.read_response()
        assert_delivered(served, exchange, b"event")

    exchange.connection.close()

    assert served.connection.read_until_closed() == b""
    assert gateway.record()["outcome"] == "client_closed"
