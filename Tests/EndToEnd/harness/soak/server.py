"""A program that carries out orders: `python -m harness.soak.server KIND PORT CERTIFICATE KEY`.

After its first line it writes only the tracebacks of what was wrong.
"""

import base64
import contextlib
import hashlib
import socket
import ssl
import sys
import threading

from h2.exceptions import StreamClosedError, StreamIDTooLowError

from harness.http1 import Http1Exchange
from harness.http2 import Http2Connection
from harness.soak.orders import ASSET, Order, name_in, traceparent
from harness.streams import SocketStream, TLSStream

READY = "listening\n"
# What each kind offers in its TLS handshake, if it makes one.
KINDS = {"http": None, "https": ["http/1.1"], "h2": ["h2", "http/1.1"], "h2c": None}
PEER_HAS_LEFT = (OSError, StreamClosedError, StreamIDTooLowError)
WEBSOCKET_SALT = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"


def main(kind, port, certificate, key):
    context = None
    if KINDS[kind]:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, key)
        context.set_alpn_protocols(KINDS[kind])
    listener = socket.create_server(("127.0.0.1", int(port)))
    print(READY, end="", flush=True)
    while True:
        _beside(_serve, SocketStream(listener.accept()[0]), kind, context)


def _beside(function, *arguments):
    def run():
        with contextlib.suppress(*PEER_HAS_LEFT):
            function(*arguments)

    threading.Thread(target=run, daemon=True).start()


def _serve(connection, kind, context):
    # Closing an idle connection would be a disruption that nobody knows of.
    connection.socket.settimeout(None)
    with contextlib.closing(connection):
        if context:
            connection = TLSStream(connection, context, server_name=None)
        if kind == "h2c" or (context and connection.tls.selected_alpn_protocol() == "h2"):
            _serve_http2(connection)
        else:
            _serve_http1(connection)


def _serve_http1(connection):
    with contextlib.suppress(ConnectionError):
        while "upgrade" not in (request := (exchange := Http1Exchange(connection)).read_request()).headers:
            _answer(exchange, request)
        _switch(exchange, request)
    connection.finish()


def _serve_http2(transport):
    with contextlib.closing(Http2Connection(transport, is_client=False)) as connection:
        while True:
            with contextlib.suppress(TimeoutError):
                exchange = connection.next_exchange()
                _beside(_answer, exchange, exchange.read_request())


def _answer(exchange, request):
    name = name_in(request.headers)
    order = Order.for_asset(name) if request.target == ASSET else Order.from_path(request.target)
    assert order.name == name, f"{request.target} came with the fields of {name}"
    order.upload().expect(exchange)
    if order.verb == "page":
        _push(exchange, request, name)
    _respond(exchange, order)


def _push(exchange, request, name):
    origin = [(field, request.headers[field]) for field in (":scheme", ":authority")]
    promise = [(":method", "GET"), *origin, (":path", ASSET), traceparent(name)]
    with exchange.connection.locked():
        if exchange.reset_code is None:
            _beside(_respond, exchange.connection.promise(exchange, promise), Order.for_asset(name))


def _respond(exchange, order):
    exchange.start_response(200, [("x-name", order.name), *order.length_header(order.download_size)])
    order.download().send(exchange, order.is_slow)


def _switch(exchange, request):
    order = Order.from_path(request.target)
    proof = base64.b64encode(hashlib.sha1((request.headers["sec-websocket-key"] + WEBSOCKET_SALT).encode()).digest())
    switch = [("connection", "upgrade"), ("upgrade", "websocket"), ("sec-websocket-accept", proof.decode())]
    exchange.start_response(101, [("x-name", order.name), *switch])
    order.upload().expect_unframed(exchange.connection)
    order.download().send(exchange.connection, order.is_slow, ends_stream=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
