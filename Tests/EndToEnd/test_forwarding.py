"""Requests that the gateway reads and passes on."""

import pytest

from harness.assertions import assert_delivered, last_attempt
from harness.configuration import STAFF_TOKEN, rule
from harness.gateway import Gateway
from harness.http1 import Http1Exchange
from harness.origins import GREETING, Nginx
from harness.scripted import Http1Origin
from harness.streams import MiB
from harness.traffic import random_bytes

pytestmark = pytest.mark.through_agent


@pytest.fixture
def gateway(lab, scripted_origin):
    return Gateway(lab, servers=[rule(scripted_origin, protocol=scripted_origin.protocol)])


@pytest.mark.parametrize(
    ("scheme", "offers_http2", "configured", "spoken"),
    [
        ("http", False, "auto", "http/1.1"),
        ("http", True, "h2c", "h2c"),
        ("https", False, "auto", "http/1.1"),
        ("https", True, "auto", "h2"),
        ("https", True, "h2", "h2"),
        ("https", True, "http/1.1", "http/1.1"),
    ],
)
# The agent takes an https:// URL through a tunnel, where the rule's `protocol` plays no part.
@pytest.mark.parametrize("protocol", ["http/1.1", "h2"])
def test_a_file_goes_up_and_comes_back(lab, protocol, scheme, offers_http2, configured, spoken):
    origin = Nginx(lab, scheme, http2=offers_http2)
    gateway = Gateway(lab, servers=[rule(origin, protocol=configured)])
    client = gateway.client(protocol)
    content = random_bytes(3 * MiB)

    assert client.request("PUT", origin.url("/file"), body=content).status == 201
    response = client.get(origin.url("/file"))

    assert response.body == content
    assert response.headers["x-protocol"] == ("HTTP/1.1" if spoken == "http/1.1" else "HTTP/2.0")
    assert [last_attempt(record)["networkProtocolName"] for record in gateway.records(2)] == [spoken] * 2


@pytest.mark.parametrize("path", ["/a%2Fb/../c//d?x=%20&y", "/.well-known/sallyport/configuration"])
def test_a_message_passes_unchanged_but_for_via(gateway, protocol, scripted_origin, path):
    exchange = gateway.client(protocol).send("REPORT", scripted_origin.url(path), [("x-asked", "1")], b"question")
    served = scripted_origin.next_exchange()
    request = served.read_request()
    assert served.read_to_end() == b"question"
    served.respond(207, [("set-cookie", "a=1"), ("set-cookie", "b=2")], b"answer")
    response = exchange.whole_response()

    assert (request.method, request.target, request.authority) == ("REPORT", path, scripted_origin.authority)
    assert request.headers["x-asked"] == "1"
    assert (response.status, response.headers.all("set-cookie"), response.body) == (207, ["a=1", "b=2"], b"answer")
    assert "sallyport" in request.headers["via"]
    assert "sallyport" in response.headers["via"]
    assert "sallyport-id" not in response.headers


def test_bodies_stream_piece_by_piece(gateway, protocol, scripted_origin):
    exchange = gateway.client(protocol).begin("POST", scripted_origin.url())
    served = scripted_origin.next_exchange()
    served.read_request()

    assert_delivered(exchange, served, b"first")
    assert_delivered(exchange, served, b"second")
    exchange.finish()
    assert served.read_to_end() == b""

    served.start_response(200)
    assert exchange.read_response().status == 200
    assert_delivered(served, exchange, b"third")
    served.finish()
    assert exchange.read_to_end() == b""


@pytest.mark.parametrize("certificate", ["alice", None])
def test_a_client_cannot_forge_the_gateways_headers(gateway, protocol, scripted_origin, certificate):
    client = gateway.client(protocol, certificate=certificate, token=STAFF_TOKEN)

    exchange = client.begin("POST", scripted_origin.url(), [("sallyport-assertion", "forged")], b"body")
    exchange.finish([("sallyport-id", "forged"), ("x-checksum", "1")])
    served = scripted_origin.next_exchange()
    request = served.read_request()

    assert served.read_to_end() == b"body"
    assert "sallyport-assertion" not in request.headers
    assert "proxy-authorization" not in request.headers
    assert served.trailers.pairs == [("x-checksum", "1")]


def test_a_server_cannot_forge_the_gateways_headers(gateway, protocol, scripted_origin):
    exchange = gateway.client(protocol).send("GET", scripted_origin.url(), [("te", "trailers")])
    served = scripted_origin.next_exchange()
    served.read_request()

    served.start_response(200, [("sallyport-id", "forged"), ("proxy-status", 'inner, sallyport; details="a, b"')])
    served.finish([("sallyport-id", "forged"), ("x-checksum", "1")])
    response = exchange.whole_response()

    assert "sallyport-id" not in response.headers
    assert response.headers.all("proxy-status") == ["inner"]
    assert exchange.trailers.pairs == [("x-checksum", "1")]


def test_a_servers_407_becomes_502(gateway, protocol, scripted_origin):
    exchange = gateway.client(protocol).send("GET", scripted_origin.url())
    served = scripted_origin.next_exchange()
    served.read_request()

    served.start_response(407, [("proxy-authenticate", 'Basic realm="phish"')])
    response = exchange.whole_response()

    assert response.status == 502
    assert "proxy-authenticate" not in response.headers


def test_hop_by_hop_headers_stop_at_the_gateway(lab, http1):
    origin = Http1Origin(lab)
    client = Gateway(lab, servers=[rule(origin)]).client(http1)
    hop_by_hop = [("connection", "x-hop"), ("x-hop", "1"), ("keep-alive", "timeout=5"), ("proxy-connection", "close")]

    exchange = client.send("GET", origin.url(), hop_by_hop)
    served = origin.next_exchange()
    request = served.read_request()
    served.respond(200, hop_by_hop)

    assert not set(hop_by_hop) & set(request.headers.pairs)
    assert not set(hop_by_hop) & set(exchange.whole_response().headers.pairs)


def test_a_body_that_ends_with_its_connection_is_complete(lab, protocol):
    origin = Http1Origin(lab)
    exchange = Gateway(lab, servers=[rule(origin)]).client(protocol).send("GET", origin.url())
    served = origin.next_exchange()
    served.read_request()

    served.connection.send(b"HTTP/1.0 200 OK\r\n\r\nuntil the end")
    served.connection.close()

    assert exchange.whole_response().body == b"until the end"


def test_pipelined_requests_are_answered_in_order(lab, http1):
    origin = Nginx(lab)
    connection = Gateway(lab, servers=[rule(origin)]).client(http1).dial()
    urls = [origin.url(), origin.url(host="unlisted.test"), origin.url("/absent"), origin.url()]

    connection.send("".join(f"GET {url} HTTP/1.1\r\nHost: app.test\r\n\r\n" for url in urls).encode())
    responses = [Http1Exchange(connection).whole_response() for _ in urls]

    assert [response.status for response in responses] == [200, 403, 404, 200]
    assert responses[-1].body == GREETING


def test_a_client_that_leaves_cancels_its_request(gateway, protocol, scripted_origin):
    exchange = gateway.client(protocol).begin("PUT", scripted_origin.url())
    served = scripted_origin.next_exchange()
    served.read_request()
    assert_delivered(exchange, served, b"half of it")

    exchange.abort()

    with pytest.raises(ConnectionError):
        served.read_to_end()
    assert gateway.record()["outcome"] == "client_closed"
