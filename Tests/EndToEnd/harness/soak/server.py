"""The soak's origin server: `python -m harness.soak.server KIND PORT CERTIFICATE KEY`.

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
from harness.soak.transfer_specs import ASSET, TransferSpec, name_in, traceparent
from harness.streams import SocketStream, TLSStream

READY = "listening\n"
# What each kind offers in its TLS handshake, if it makes one.
KINDS = {"http": None, "https": ["http/1.1"], "h2": ["h2", "http/1.1"], "h2c": None}
DISCONNECT_ERRORS = (OSError, StreamClosedError, StreamIDTooLowError)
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
        _start_thread(_serve, SocketStream(listener.accept()[0]), kind, context)


def _start_thread(function, *arguments):
    def run():
        with contextlib.suppress(*DISCONNECT_ERRORS):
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
                _start_thread(_answer, exchange, exchange.read_request())


def _answer(exchange, request):
    name = name_in(request.headers)
    spec = TransferSpec.for_asset(name) if request.target == ASSET else TransferSpec.from_path(request.target)
    assert spec.name == name, f"{request.target} came with the headers of {name}"
    spec.upload().expect(exchange)
    if spec.operation == "page":
        _push(exchange, request, name)
    _respond(exchange, spec)


def _push(exchange, request, name):
    origin = [(field, request.headers[field]) for field in (":scheme", ":authority")]
    promise = [(":method", "GET"), *origin, (":path", ASSET), traceparent(name)]
    with exchange.connection.locked():
        if exchange.reset_code is None:
            _start_thread(_respond, exchange.connection.promise(exchange, promise), TransferSpec.for_asset(name))


def _respond(exchange, spec):
    exchange.start_response(200, [("x-name", spec.name), *spec.length_header(spec.download_size)])
    spec.download().send(exchange, spec.is_slow)


def _switch(exchange, request):
    spec = TransferSpec.from_path(request.target)
    proof = base64.b64encode(hashlib.sha1((request.headers["sec-websocket-key"] + WEBSOCKET_SALT).encode()).digest())
    switch = [("connection", "upgrade"), ("upgrade", "websocket"), ("sec-websocket-accept", proof.decode())]
    exchange.start_response(101, [("x-name", spec.name), *switch])
    spec.upload().expect_unframed(exchange.connection)
    spec.download().send(exchange.connection, spec.is_slow, ends_stream=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
