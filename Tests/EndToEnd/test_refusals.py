"""What a client is told when the server can't be reached or misbehaves."""

import pytest

from harness.assertions import assert_delivered, assert_refused
from harness.configuration import rule
from harness.gateway import Gateway
from harness.origins import ClosedPort, Nginx
from harness.scripted import Http1Origin, Listener
from harness.streams import KiB


def test_a_name_that_does_not_exist(lab, protocol):
    origin = ClosedPort(lab)
    gateway = Gateway(lab, servers=[rule(origin, host="absent.test")])
    client = gateway.client(protocol)

    assert_refused(gateway, client.get(origin.url(host="absent.test")), "dns_error")
    assert_refused(gateway, client.try_tunnel(f"absent.test:{origin.port}"), "dns_error")


def test_a_port_on_which_nobody_listens(lab, protocol):
    origin = ClosedPort(lab)
    gateway = Gateway(lab, servers=[rule(origin)])
    client = gateway.client(protocol)

    assert_refused(gateway, client.get(origin.url()), "connection_refused")
    assert_refused(gateway, client.try_tunnel(origin.authority), "connection_refused")


def test_trace_is_never_forwarded(lab, protocol):
    origin = Listener(lab)
    gateway = Gateway(lab, servers=[rule(origin)])

    assert_refused(gateway, gateway.client(protocol).request("TRACE", origin.url()), "method_not_allowed")
    assert not origin.has_pending_connection


def test_the_reason_phrase_tells_causes_with_one_status_apart(lab):
    origin = ClosedPort(lab)
    client = Gateway(lab, servers=[rule(origin), rule(origin, host="absent.test")]).client("http/1.1")

    refused, unresolved = (client.try_tunnel(f"{host}:{origin.port}") for host in ("app.test", "absent.test"))

    assert refused.status == unresolved.status
    assert refused.reason != unresolved.reason
    assert "refused" in refused.reason.lower()


def test_a_refused_head_request_gets_no_body(lab, protocol):
    origin = Nginx(lab)
    client = Gateway(lab, servers=[rule(origin)]).client(protocol)

    response = client.request("HEAD", "http://unlisted.test/")

    assert (response.status, response.body) == (403, b"")
    assert client.get(origin.url()).status == 200


def test_the_body_of_a_refused_request_is_never_read_as_a_request(lab):
    origin = Listener(lab)
    gateway = Gateway(lab, servers=[rule(origin)])
    body = f"GET {origin.url()} HTTP/1.1\r\nHost: {origin.authority}\r\n\r\n".encode()

    exchange = gateway.client("http/1.1").begin("POST", "http://unlisted.test/", [("content-length", len(body))], body)
    assert_refused(gateway, exchange.whole_response(), "not_allowed")
    gateway.stop()

    assert gateway.record()["outcome"] == "not_allowed"
    assert not origin.has_pending_connection


@pytest.mark.parametrize(
    ("answer", "outcome"),
    [
        (b"", "connection_terminated"),
        (b"SSH-2.0-OpenSSH_9.2\r\n\r\n", "http_protocol_error"),
        (b"HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nab", "http_protocol_error"),
        (b"HTTP/1.1 200 OK\r\nX-Large: " + b"a" * 65 * KiB + b"\r\n\r\n", "http_protocol_error"),
    ],
    ids=["nothing", "not HTTP", "two lengths", "oversized head"],
)
def test_a_server_that_gives_no_usable_head(lab, protocol, answer, outcome):
    origin = Http1Origin(lab)
    gateway = Gateway(lab, servers=[rule(origin)])
    exchange = gateway.client(protocol).send("POST", origin.url())
    served = origin.next_exchange()
    served.read_request()

    served.connection.send(answer)
    served.connection.close()

    assert_refused(gateway, exchange.whole_response(), outcome)


@pytest.mark.parametrize("framing", [[("content-length", "100")], []], ids=["counted", "chunked"])
def test_a_body_that_is_cut_short_looks_cut_short(lab, protocol, framing):
    origin = Http1Origin(lab)
    gateway = Gateway(lab, servers=[rule(origin)])
    exchange = gateway.client(protocol).send("GET", origin.url())
    served = origin.next_exchange()
    served.read_request()
    served.start_response(200, framing)
    exchange.read_response()
    assert_delivered(served, exchange, b"the beginning")

    served.connection.close()

    with pytest.raises(ConnectionError):
        exchange.read_to_end()
    assert gateway.record()["outcome"] == "http_response_incomplete"
