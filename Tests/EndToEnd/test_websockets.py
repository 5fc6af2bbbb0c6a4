"""WebSockets through a tunnel, an HTTP/1.1 Upgrade, and HTTP/2's extended CONNECT."""

import base64
import hashlib

import pytest
from websockets.frames import Opcode
from websockets.sync.client import connect

from harness.assertions import assert_carries_both_ways, assert_refused
from harness.configuration import rule
from harness.forwarder import Forwarder
from harness.gateway import Gateway
from harness.scripted import Http1Origin
from harness.scripted_steps import gateway_for_origin, next_request
from harness.streams import MiB
from harness.traffic import random_bytes
from harness.waiting import WAIT_TIMEOUT
from harness.websocket_peers import EchoServer, FramedStream

pytestmark = pytest.mark.through_agent

KEY = base64.b64encode(random_bytes(16)).decode()
OFFER = [("sec-websocket-version", "13"), ("sec-websocket-protocol", "echo")]
SWITCHED = {"http/1.1": 101, "agent": 101, "h2": 200}
TEXT_FRAME = b"\x81\x05hello"


def proof_of(key):
    """Returns the Sec-WebSocket-Accept value for a key (RFC 6455, section 4.2.2)."""
    return base64.b64encode(hashlib.sha1(f"{key}258EAFA5-E914-47DA-95CA-C5AB0DC85B11".encode()).digest()).decode()


def ask_for_websocket(client, origin):
    if client.alpn == "http/1.1":
        upgrade = [("connection", "keep-alive, Upgrade"), ("upgrade", "websocket"), ("sec-websocket-key", KEY)]
        return client.send("GET", origin.url("/echo"), upgrade + OFFER)
    assert client.connection.h2.remote_settings.enable_connect_protocol
    target = [(":scheme", origin.scheme), (":authority", origin.authority), (":path", "/echo")]
    headers = [(":method", "CONNECT"), (":protocol", "websocket"), *target, *OFFER]
    return client.connection.start_request(headers, is_complete=False)


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_websocket_works_through_a_tunnel(lab, scheme):
    server = EchoServer(lab, scheme)
    gateway = Gateway(lab, servers=[rule(server)])
    route = {"proxy": Forwarder(gateway).url}
    if scheme == "https":
        route["ssl"] = lab.pki.client_context("intranet-ca", alpn=["http/1.1"])

    with connect(server.websocket_url, subprotocols=["echo"], max_size=None, **route) as websocket:
        for message in ("hello", random_bytes(2 * MiB)):
            websocket.send(message)
            assert websocket.recv(WAIT_TIMEOUT) == message

    assert websocket.close_code == 1000
    assert gateway.record()["kind"] == "tunnel"


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_forwarded_websocket_works(lab, protocol, scheme):
    server = EchoServer(lab, scheme)
    gateway = Gateway(lab, servers=[rule(server)])

    exchange = ask_for_websocket(gateway.client(protocol), server)

    response = exchange.read_response()
    assert (response.status, response.headers["sec-websocket-protocol"]) == (SWITCHED[protocol], "echo")
    assert response.headers.all("sec-websocket-accept") == ([] if protocol == "h2" else [proof_of(KEY)])
    framed = FramedStream(exchange, server.websocket_url)
    assert framed.reply_to(framed.protocol.send_text, b"hello").data == b"hello"
    assert framed.reply_to(framed.protocol.send_binary, random_bytes(2 * MiB)).data == random_bytes(2 * MiB)
    assert framed.reply_to(framed.protocol.send_ping, b"").opcode == Opcode.PONG
    assert framed.reply_to(framed.protocol.send_close, 1000).opcode == Opcode.CLOSE
    assert exchange.read_until_closed() == b""


def test_a_101_and_a_first_frame_may_share_a_write(lab, protocol):
    origin = Http1Origin(lab)
    gateway = gateway_for_origin(lab, origin)
    exchange = ask_for_websocket(gateway.client(protocol), origin)
    served = origin.next_exchange()
    request = served.read_request()
    assert (request.method, request.target, request.headers["upgrade"]) == ("GET", "/echo", "websocket")
    assert request.headers["connection"].lower() == "upgrade"
    accept = f"Sec-WebSocket-Accept: {proof_of(request.headers['sec-websocket-key'])}"
    head = f"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n{accept}\r\n\r\n"

    served.connection.send(head.encode() + TEXT_FRAME)

    assert exchange.read_response().status == SWITCHED[protocol]
    assert exchange.read(len(TEXT_FRAME)) == TEXT_FRAME
    assert_carries_both_ways(exchange, served.connection)
    gateway.admin.expect_metric("sallyport_open_tunnels", 1)


def test_a_server_may_decline_the_upgrade(lab, protocol):
    origin = Http1Origin(lab)
    exchange = ask_for_websocket(gateway_for_origin(lab, origin).client(protocol), origin)

    next_request(origin).respond(403, body=b"sign in first")

    response = exchange.whole_response()
    assert (response.status, response.body) == (403, b"sign in first")


def test_a_server_that_ignores_the_upgrade_does_not_look_switched(lab, protocol):
    origin = Http1Origin(lab)
    exchange = ask_for_websocket(gateway_for_origin(lab, origin).client(protocol), origin)

    # No body, which could meet the reset that the head earns.
    next_request(origin).start_response(200, [("content-length", "16")])

    assert exchange.read_response().status == (502 if protocol == "h2" else 200)


def test_a_101_that_nobody_asked_for_becomes_502(lab, protocol):
    origin = Http1Origin(lab)
    gateway = gateway_for_origin(lab, origin)
    exchange = gateway.client(protocol).send("GET", origin.url())

    next_request(origin).start_response(101, [("connection", "upgrade"), ("upgrade", "websocket")])

    assert_refused(gateway, exchange.whole_response(), "http_protocol_error")
