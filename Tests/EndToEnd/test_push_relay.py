"""Relaying a server push to the client whose request caused it."""

import pytest

from harness.assertions import last_attempt
from harness.configuration import rule
from harness.gateway import Gateway
from harness.origins import Nghttpd
from harness.pushes import STYLE, assert_cancelled, expect_pushes, load_page_with_promise, promise
from harness.scripted import H2cOrigin
from harness.scripted_steps import assert_answered, gateway_for_origin, next_request
from harness.streams import MiB
from harness.tools import nghttp
from harness.traffic import BackgroundWriter, random_bytes


@pytest.fixture
def origin(lab):
    return H2cOrigin(lab)


def pushing_nghttpd(lab):
    origin = Nghttpd(lab, options=["--push=/index.html=/style.css"])
    (origin.files / "style.css").write_bytes(STYLE)
    return origin


def test_nghttp_gets_the_push_of_nghttpd(lab):
    origin = pushing_nghttpd(lab)
    gateway = Gateway(lab, servers=[rule(origin)])

    assert STYLE.decode() in nghttp(gateway, origin, "/index.html").stdout

    (push,) = (record for record in gateway.records(2) if record["kind"] == "push")
    attempt = last_attempt(push)
    assert (push["outcome"], push["user"], push["rule"]) == ("ok", "alice@corp.example", "app.test")
    assert (attempt["request"]["url"], attempt["resourceFetchType"]) == (origin.url("/style.css"), "serverPush")
    assert attempt["countOfResponseBodyBytesReceived"] == len(STYLE)
    expect_pushes(gateway, received=1, relayed=1)


def test_a_rule_can_turn_pushes_off(lab):
    origin = pushing_nghttpd(lab)
    gateway = Gateway(lab, servers=[rule(origin, push=False)])

    assert nghttp(gateway, origin, "/index.html").stdout == "Hello from the origin.\n"
    assert gateway.record()["kind"] == "request"


def test_only_the_client_that_caused_a_push_gets_it(lab, origin):
    # The clients must share one connection pool, and each worker has its own.
    gateway = gateway_for_origin(lab, origin, workers=1)
    bystander = gateway.client("h2")
    client = gateway.client("h2")
    other = bystander.send("GET", origin.url())
    other_served = next_request(origin)

    pushed = load_page_with_promise(client, origin, headers=[("sallyport-id", "forged")])
    pushed.respond(200, [("sallyport-id", "forged")], STYLE)

    relayed = client.connection.next_exchange()
    request = relayed.read_request()
    response = relayed.whole_response()
    assert (request.authority, request.target, response.body) == (origin.authority, "/style.css", STYLE)
    assert "sallyport-id" not in request.headers
    assert "sallyport-id" not in response.headers
    assert_answered(other, other_served)
    assert bystander.connection.h2.highest_inbound_stream_id == 0


def test_a_push_larger_than_the_store_takes_is_still_relayed(lab, origin):
    client = gateway_for_origin(lab, origin, limits={"push_size": "1KiB"}).client("h2")
    pushed = load_page_with_promise(client, origin)
    pushed.start_response(200)
    BackgroundWriter(pushed, [random_bytes(8 * MiB)])

    relayed = client.connection.next_exchange()
    relayed.read_request()
    assert relayed.whole_response().body == random_bytes(8 * MiB)


def test_a_pushed_head_has_no_body(lab, origin):
    client = gateway_for_origin(lab, origin).client("h2")
    load_page_with_promise(client, origin, method="HEAD").finish([(":status", "200"), ("etag", '"1"')])

    relayed = client.connection.next_exchange()
    assert relayed.read_request().method == "HEAD"
    response = relayed.whole_response()
    assert (response.headers["etag"], response.body) == ('"1"', b"")


@pytest.mark.parametrize(
    "promised",
    [{"method": "POST"}, {"authority": "other.test"}, {"authority": "app.test:1"}, {"scheme": "https"}],
    ids=["POST", "host", "port", "scheme"],
)
def test_any_other_promise_is_refused_without_harm_to_the_page(lab, protocol, origin, promised):
    gateway = gateway_for_origin(lab, origin)

    assert_cancelled(load_page_with_promise(gateway.client(protocol), origin, **promised))

    assert {(each["kind"], each["outcome"]) for each in gateway.records(2)} == {
        ("request", "ok"),
        ("push", "push_refused"),
    }
    expect_pushes(gateway, received=1, wasted=1)


def test_a_push_that_the_client_declines_is_cancelled_at_the_server(lab, origin):
    gateway = gateway_for_origin(lab, origin)
    client = gateway.client("h2")
    page = client.send("GET", origin.url())
    served = next_request(origin)
    pushed = promise(origin, served)

    client.connection.next_exchange().abort()

    assert_cancelled(pushed)
    assert_answered(page, served)
    expect_pushes(gateway, received=1, wasted=1)


def test_a_push_that_the_server_drops_is_reset_at_the_client(lab, origin):
    client = gateway_for_origin(lab, origin).client("h2")
    pushed = load_page_with_promise(client, origin)
    relayed = client.connection.next_exchange()

    pushed.abort()

    assert_cancelled(relayed)
