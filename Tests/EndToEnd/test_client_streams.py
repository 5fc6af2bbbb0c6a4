"""The client library's WebSockets and raw streams."""

import base64
import hashlib
import ssl

import pytest

from harness.client_steps import App, ClosingOrigin
from harness.driver import RemoteObject, raises_client_error
from harness.origins import GREETING, NAME, ClosedPort, Nginx
from harness.scripted import Listener
from harness.streams import MiB, SocketStream
from harness.traffic import random_bytes
from harness.websocket_peers import EchoServer


def open_scripted_socket(session, origin, **options):
    """Gives the WebSocket, and the server's connection."""
    call = session.start("webSocket", url=origin.url().replace("http", "ws", 1), **options)
    served = origin.next_exchange()
    key = served.read_request().headers["sec-websocket-key"]
    proof = base64.b64encode(hashlib.sha1(f"{key}258EAFA5-E914-47DA-95CA-C5AB0DC85B11".encode()).digest()).decode()
    served.start_response(101, [("connection", "upgrade"), ("upgrade", "websocket"), ("sec-websocket-accept", proof)])
    return RemoteObject(session.driver, call.result()), served.connection


def read_short_frame(peer):
    first, second = peer.read(2)
    mask = peer.read(4)
    return first & 15, bytes(byte ^ mask[index % 4] for index, byte in enumerate(peer.read(second & 127)))


@pytest.mark.parametrize(
    ("scheme", "rules", "kind"),
    [
        ("http", {}, "request"),
        ("https", {}, "tunnel"),
        ("https", {"identity": "assertion", "tls": "required"}, "request"),
    ],
    ids=["plain", "tunnelled", "signed-on"],
)
def test_a_websocket_talks_to_the_websockets_package(lab, scheme, rules, kind):
    server = EchoServer(lab, scheme)
    app = App(lab, server, rules=rules, on_device=bool(rules))
    socket = app.session.make("webSocket", url=server.websocket_url, protocols=["chat", "echo"])

    for message in "", "héllo", random_bytes(125), random_bytes(126), random_bytes(65_535), random_bytes(65_536):
        socket.sendMessage(message=message)
        assert socket.receiveMessage() == message
    socket.ping()
    socket.closeSocket(code=4000, reason="enough")

    assert socket.socketState() == {"protocol": "echo", "code": 4000, "reason": "enough"}
    assert socket.receiveMessage() is None
    assert app.gateway.record()["kind"] == kind


def test_a_message_in_parts_is_joined_and_a_ping_between_them_is_answered(lab):
    origin = ClosingOrigin(lab)
    socket, peer = open_scripted_socket(App(lab, origin).session, origin)

    peer.send(b"\x01\x02h\xc3" + b"\x89\x02hi" + b"\x80\x01\xa9" + b"\x88\x05\x03\xe9bye")

    assert [read_short_frame(peer), read_short_frame(peer)] == [(10, b"hi"), (8, b"\x03\xe9")]
    assert [socket.receiveMessage(), socket.receiveMessage()] == ["hé", None]
    assert socket.socketState() == {"protocol": None, "code": 1001, "reason": "bye"}


def test_a_server_that_breaks_the_protocol_is_told_why(lab):
    origin = ClosingOrigin(lab)
    session = App(lab, origin).session

    for frames, code in (
        (b"\x81\x81maskx", 1002),
        (b"\x80\x01x", 1002),
        (b"\x88\x02\x03\xed", 1002),
        (b"\x81\x01\xff", 1007),
        (b"\x82\x7f" + b"\xff" * 8, 1009),
        (b"\x02\x06sixsix\x80\x06sixsix", 1009),
    ):
        socket, peer = open_scripted_socket(session, origin, maximumMessageSize=10)
        peer.send(frames)
        with raises_client_error("too_large" if code == 1009 else "http_protocol_error"):
            socket.receiveMessage()
        assert read_short_frame(peer) == (8, code.to_bytes(2))

    socket, peer = open_scripted_socket(session, origin)
    peer.finish()
    with raises_client_error("connection_terminated"):
        socket.receiveMessage()


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_page_is_not_taken_for_a_websocket(lab, scheme):
    server = Nginx(lab, scheme)
    with raises_client_error("http_protocol_error"):
        App(lab, server).session.webSocket(url=server.url().replace("http", "ws", 1))


def read_to_end(stream):
    return b"".join(iter(stream.read, None))


def test_a_stream_hears_a_greeting_and_closes_one_way_at_a_time(lab):
    origin = Listener(lab)
    app = App(lab, origin, metricsHandler=True)
    stream = app.session.make("stream", host=NAME, port=origin.port)
    peer = origin.accept()

    peer.send(b"220 ready")
    assert stream.read() == b"220 ready"
    stream.write(content=b"QUIT")
    stream.closeWrite()
    assert peer.read_to_end() == b"QUIT"
    with raises_client_error("bad_request", "closed for writing"):
        stream.write(content=b"more")
    peer.send(b"221 bye")
    peer.finish()
    assert read_to_end(stream) == b"221 bye"

    record = app.driver.event("metrics")
    (entry,) = record["transactionMetrics"]
    assert (record["kind"], record["outcome"], entry["request"]["url"]) == ("tunnel", "ok", origin.authority)
    assert (entry["countOfRequestBodyBytesSent"], entry["countOfResponseBodyBytesReceived"]) == (4, 16)


def test_closing_a_stream_loses_nothing_that_was_written(lab):
    origin = Listener(lab)
    stream = App(lab, origin).session.make("stream", host=NAME, port=origin.port)

    stream.start("write", content=random_bytes(MiB // 8), times=64, thenClose=True)

    assert origin.accept().read_to_end() == random_bytes(MiB // 8) * 64


def test_a_stream_has_tls_from_its_start_or_later(lab):
    server = Nginx(lab, "https", http2=True)
    origin = Listener(lab)
    session = App(lab, server, origin).session

    stream = session.make("stream", host=NAME, port=server.port, isSecure=True)
    stream.write(content=b"GET / HTTP/1.0\r\n\r\n")
    assert read_to_end(stream).endswith(GREETING)

    stream = session.make("stream", host=NAME, port=origin.port)
    peer = origin.accept()
    stream.write(content=b"STARTTLS\r\n")
    peer.read_through(b"\r\n")
    call = stream.start("startTLS")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(lab.pki.certificate("server"), lab.pki.key("server"))
    secure = lab.own(SocketStream(context.wrap_socket(peer.socket, server_side=True)))
    call.result()
    stream.write(content=b"secret")
    assert secure.read(6) == b"secret"


def test_a_stream_that_is_refused_or_reset_says_so(lab):
    origin = Listener(lab)
    session = App(lab, origin).session

    with raises_client_error("not_allowed"):
        session.stream(host=NAME, port=ClosedPort(lab).port)
    with raises_client_error("bad_request"):
        session.stream(host="two words", port=origin.port)
    stream = session.make("stream", host=NAME, port=origin.port)
    origin.accept().abort()
    with raises_client_error("connection_terminated"):
        stream.read()
