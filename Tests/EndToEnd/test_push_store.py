"""Storing a server push for a client that accepts none, until that identity's next request."""

import pytest

from harness.assertions import assert_refused, last_attempt
from harness.configuration import STAFF_TOKEN, rule
from harness.gateway import Gateway
from harness.origins import Nghttpd
from harness.pushes import (
    STYLE,
    assert_cancelled,
    assert_goes_to_server,
    client_without_push,
    expect_pushes,
    load_page_with_promise,
    store_style,
)
from harness.scripted import H2cOrigin
from harness.scripted_steps import assert_answered, gateway_for_origin, next_request
from harness.streams import KiB, MiB
from harness.traffic import BackgroundWriter, random_bytes

STORED_BYTES = "sallyport_push_store_bytes"


@pytest.fixture
def origin(lab):
    return H2cOrigin(lab)


@pytest.fixture
def gateway(lab, origin):
    return gateway_for_origin(lab, origin)


@pytest.fixture
def client(gateway, protocol):
    return client_without_push(gateway, protocol)


def test_a_stored_push_answers_the_next_request_once(gateway, client, origin):
    store_style(client, origin, response_headers=[("etag", '"1"'), ("sallyport-id", "forged")])

    response = client.get(origin.url("/style.css"))
    assert (response.body, response.headers["etag"], response.headers["via"]) == (STYLE, '"1"', "2 sallyport")
    assert "sallyport-id" not in response.headers
    assert_goes_to_server(client, origin)

    *_, answered, fetched = map(last_attempt, gateway.records(4))
    assert (answered["resourceFetchType"], fetched["resourceFetchType"]) == ("serverPush", "networkLoad")
    assert answered["connectStartDate"] is answered["domainLookupStartDate"] is None
    assert answered["countOfResponseBodyBytesAfterDecoding"] == len(STYLE)
    expect_pushes(gateway, received=1, used=1)
    gateway.admin.expect_metric(STORED_BYTES, 0)


def test_a_stored_push_answers_while_it_is_still_arriving(gateway, client, origin):
    pushed = load_page_with_promise(client, origin)
    exchange = client.send("GET", origin.url("/style.css"))
    gateway.wait_for_pending_reads()

    pushed.start_response(200)
    pushed.send(b"first")
    assert exchange.read_response().status == 200
    assert exchange.read(5) == b"first"
    BackgroundWriter(pushed, [random_bytes(8 * MiB)], then=lambda: pushed.finish([("x-sum", "8")]))

    assert exchange.read_to_end() == random_bytes(8 * MiB)
    assert exchange.trailers["x-sum"] == "8"


def test_a_request_that_waited_for_a_dropped_push_goes_to_the_server(gateway, client, origin):
    pushed = load_page_with_promise(client, origin)
    exchange = client.send("GET", origin.url("/style.css"))
    gateway.wait_for_pending_reads()

    pushed.abort()

    assert_answered(exchange, next_request(origin))


def test_every_worker_reads_the_same_store(lab):
    origin = Nghttpd(lab, options=["--push=/index.html=/style.css"])
    (origin.files / "style.css").write_bytes(STYLE)
    gateway = Gateway(lab, servers=[rule(origin)], workers=4)

    for _ in range(12):
        assert gateway.client("http/1.1").get(origin.url("/index.html")).status == 200
        assert gateway.client("http/1.1").get(origin.url("/style.css")).body == STYLE

    expect_pushes(gateway, received=12, used=12)


def test_a_stored_push_is_read_after_the_decision_and_by_its_own_user(lab, origin, protocol):
    # The origin accepts one connection, and a second worker would open another.
    gateway = gateway_for_origin(lab, origin, workers=1)
    store_style(client_without_push(gateway, protocol), origin)
    url = origin.url("/style.css")

    assert_refused(gateway, gateway.client(protocol, certificate=None).get(url), "unauthenticated")
    assert_refused(gateway, gateway.client(protocol, certificate="bob").get(url), "not_allowed")
    assert_goes_to_server(gateway.client(protocol, certificate=None, token=STAFF_TOKEN), origin)
    assert gateway.client(protocol).get(url).body == STYLE


@pytest.mark.parametrize("name", ["cookie", "authorization"])
def test_a_stored_push_needs_the_credentials_of_the_request_that_caused_it(client, origin, name):
    store_style(client, origin, page_headers=[(name, "a=1")])

    assert_goes_to_server(client, origin)
    assert_goes_to_server(client, origin, [(name, "a=2")])
    assert client.get(origin.url("/style.css"), [(name, "a=1")]).body == STYLE


def test_vary_is_honoured(client, origin):
    store_style(client, origin, response_headers=[("vary", "Accept-Language")], headers=[("accept-language", "de")])

    assert_goes_to_server(client, origin)
    assert_goes_to_server(client, origin, [("accept-language", "fr")])
    assert client.get(origin.url("/style.css"), [("accept-language", "de")]).body == STYLE


def test_what_varies_on_everything_answers_nothing(client, origin):
    store_style(client, origin, response_headers=[("vary", "*")])

    assert_goes_to_server(client, origin)


def test_a_range_or_another_query_goes_to_the_server(client, origin):
    store_style(client, origin)

    assert_goes_to_server(client, origin, [("range", "bytes=0-3")])
    assert_goes_to_server(client, origin, path="/style.css?v=2")
    assert client.get(origin.url("/style.css")).body == STYLE


def test_a_change_to_the_resource_drops_it(client, origin):
    store_style(client, origin)

    assert_goes_to_server(client, origin, method="DELETE")
    assert_goes_to_server(client, origin)


@pytest.mark.parametrize("is_announced", [True, False])
def test_an_oversized_push_is_cancelled(lab, origin, is_announced):
    gateway = gateway_for_origin(lab, origin, limits={"push_size": "4KiB"})
    client = gateway.client("http/1.1")
    pushed = load_page_with_promise(client, origin)

    pushed.start_response(200, [("content-length", "5000")] if is_announced else [])
    pushed.send(b"" if is_announced else bytes(5000))

    assert_cancelled(pushed)
    assert gateway.records(2)[1]["outcome"] == "push_cancelled"
    assert_goes_to_server(client, origin)


def test_a_full_store_drops_its_oldest(lab, origin):
    gateway = gateway_for_origin(lab, origin, limits={"push_store": "64KiB"})
    client = gateway.client("http/1.1")
    for number in range(10):
        load_page_with_promise(client, origin, path=f"/{number}").respond(200, body=random_bytes(10 * KiB))
    origin.connection.ping()

    assert 50 * KiB < gateway.admin.metric(STORED_BYTES) <= 64 * KiB
    assert client.get(origin.url("/9")).body == random_bytes(10 * KiB)
    assert_goes_to_server(client, origin, path="/0")


def test_a_store_of_no_size_keeps_nothing(lab, origin):
    gateway = gateway_for_origin(lab, origin, limits={"push_store": 0})

    assert_cancelled(load_page_with_promise(gateway.client("http/1.1"), origin))


@pytest.mark.parametrize(("condition", "status"), [(("if-none-match", '"1"'), 304), (("range", "bytes=0-"), 206)])
def test_a_conditional_or_partial_push_answers_no_plain_request(client, origin, condition, status):
    load_page_with_promise(client, origin, headers=[condition]).finish([(":status", str(status))])
    origin.connection.ping()

    assert_goes_to_server(client, origin)
