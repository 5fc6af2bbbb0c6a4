"""Bad input gets a clear refusal, and costs one connection or stream at most."""

import random

import pytest
from h2.errors import ErrorCodes
from hyperframe.frame import DataFrame, HeadersFrame, WindowUpdateFrame

from harness.assertions import assert_carries_both_ways, assert_refused
from harness.configuration import rule
from harness.gateway import Gateway
from harness.http1 import Http1Exchange
from harness.origins import Nginx
from harness.scripted import Http1Origin, Listener
from harness.streams import SocketStream
from harness.tools import s_client

POST = "POST http://{authority}/ HTTP/1.1\r\nHost: {authority}\r\n"
MALFORMED_HEADS = {
    "not HTTP": "\x00\x01\x02 nonsense\r\n\r\n",
    "no version": "GET http://{authority}/\r\n\r\n",
    "origin-form": "GET / HTTP/1.1\r\nHost: {authority}\r\n\r\n",
    "unknown scheme": "GET gopher://{authority}/ HTTP/1.1\r\nHost: {authority}\r\n\r\n",
    "CONNECT without a port": "CONNECT app.test HTTP/1.1\r\n\r\n",
    "port out of range": "CONNECT app.test:65979 HTTP/1.1\r\n\r\n",
    "unclosed bracket": "CONNECT [::1:443 HTTP/1.1\r\n\r\n",
    "space before the colon": POST + "Content-Length : 0\r\n\r\n",
    "two lengths": POST + "Content-Length: 1\r\nContent-Length: 2\r\n\r\nab",
    "length and chunks": POST + "Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
    "negative length": POST + "Content-Length: -1\r\n\r\n",
    "length beyond 64 bits": POST + "Content-Length: 99999999999999999999\r\n\r\n",
    "CR in a value": POST + "X-Note: a\rb\r\n\r\n",
    "NUL in a value": POST + "X-Note: a\x00b\r\n\r\n",
}
MALFORMED_HTTP2_FIELDS = {
    "upper-case name": ("X-Note", "a"),
    "line break in a value": ("x-note", "a\r\nx-smuggled: b"),
    "transfer-encoding": ("transfer-encoding", "chunked"),
    "second path": (":path", "/other"),
}
BROKEN_FRAMES = {
    "DATA on an idle stream": DataFrame(stream_id=99, data=b"early"),
    "undecodable fields": HeadersFrame(stream_id=1, data=b"\xff\xff\xff\x7f", flags=["END_HEADERS"]),
    "window overflow": WindowUpdateFrame(stream_id=0, window_increment=2**31 - 1),
}


@pytest.mark.parametrize("fault", MALFORMED_HEADS)
def test_a_malformed_head_gets_400_and_nothing_is_forwarded(lab, fault):
    origin = Listener(lab)
    gateway = Gateway(lab, servers=[rule(origin)])
    connection = gateway.client("http/1.1").dial()

    connection.send(MALFORMED_HEADS[fault].format(authority=origin.authority).encode())

    assert_refused(gateway, Http1Exchange(connection).whole_response(), "bad_request")
    assert not origin.has_pending_connection


@pytest.mark.parametrize("size", [b"zz", b"-1", b"f" * 17], ids=["not hex", "negative", "beyond 64 bits"])
def test_a_malformed_chunk_never_looks_like_the_end_of_the_body(lab, size):
    origin = Http1Origin(lab)
    gateway = Gateway(lab, servers=[rule(origin)])
    exchange = gateway.client("http/1.1").begin("POST", origin.url(), payload=b"fine")
    served = origin.next_exchange()
    served.read_request()

    exchange.connection.send(size + b"\r\n\r\n0\r\n\r\n")

    assert_refused(gateway, exchange.whole_response(), "bad_request")
    with pytest.raises(ConnectionError):
        served.read_to_end()


@pytest.mark.parametrize("fault", MALFORMED_HTTP2_FIELDS)
def test_a_malformed_http2_request_costs_only_its_stream(lab, fault):
    origin = Listener(lab)
    gateway = Gateway(lab, servers=[rule(origin)])
    client = gateway.client("h2")
    neighbour = client.tunnel(origin.authority), origin.accept()

    client.send("GET", origin.url(), [MALFORMED_HTTP2_FIELDS[fault]])

    assert gateway.record()["outcome"] == "bad_request"
    assert not origin.has_pending_connection
    assert_carries_both_ways(*neighbour)


@pytest.mark.parametrize("fault", BROKEN_FRAMES)
def test_broken_http2_framing_costs_only_its_connection(lab, fault):
    origin = Listener(lab)
    gateway = Gateway(lab, servers=[rule(origin)])
    neighbour = gateway.client("h2").tunnel(origin.authority), origin.accept()
    connection = gateway.client("h2").connection

    connection.send_raw(BROKEN_FRAMES[fault].serialize())

    connection.wait_for(lambda: connection.has_ended, "the close")
    assert connection.goaway.error_code != ErrorCodes.NO_ERROR
    assert_carries_both_ways(*neighbour)


def test_plaintext_on_the_tls_port_gets_a_readable_400(lab):
    gateway = Gateway(lab)
    connection = lab.own(SocketStream.dial(gateway.port))

    connection.send(b"CONNECT app.test:443 HTTP/1.0\r\n\r\n")
    response = Http1Exchange(connection).whole_response()

    assert response.status == 400
    assert b"TLS" in response.body


@pytest.mark.parametrize(("version", "is_accepted"), [("-tls1", False), ("-tls1_1", False), ("-tls1_2", True)])
def test_devices_need_tls_1_2_whatever_servers_may_use(lab, version, is_accepted):
    gateway = Gateway(lab, upstream={"blocked_protocols": []})

    result = s_client(gateway, version, "-cipher", "DEFAULT:@SECLEVEL=0")

    assert (result.returncode == 0) == is_accepted
    assert ("alert protocol version" in result.stderr) != is_accepted


@pytest.mark.parametrize("groups", ["ffdhe2048", "ffdhe8192", "ffdhe8192:X25519", "P-256"])
def test_a_client_cannot_ask_for_a_costly_key_exchange(lab, groups):
    # OpenSSL's own defaults, which allow them all, whatever this system has chosen.
    gateway = Gateway(lab, environment={"OPENSSL_CONF": "/dev/null"})

    result = s_client(gateway, "-tls1_3", "-groups", groups)

    assert (result.returncode == 0) == groups.endswith(("X25519", "P-256"))
    assert "Server Temp Key: DH" not in result.stdout


def test_mangled_requests_leave_the_gateway_serving(lab):
    origin = Nginx(lab)
    gateway = Gateway(lab, servers=[rule(origin)])
    client = gateway.client("http/1.1")
    valid = POST + "Transfer-Encoding: chunked\r\n\r\n3;x=y\r\nabc\r\n0\r\nX-Sum: 1\r\n\r\n"
    chance = random.Random(1)

    for _ in range(100):
        mangled = bytearray(valid.format(authority=origin.authority).encode())
        for _ in range(3):
            mangled[chance.randrange(len(mangled))] = chance.choice(b"\x00\r\n :;,-09f\xff")
        connection = client.dial()
        connection.send(mangled)
        connection.close()

    assert client.get(origin.url()).status == 200
    gateway.admin.expect_metric("sallyport_open_connections", 1)
