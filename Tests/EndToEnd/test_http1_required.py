"""Servers that take a request only over HTTP/1.1, or ask for a certificate only once they have seen it."""

import ssl

import pytest
from h2.errors import ErrorCodes
from hyperframe.frame import GoAwayFrame

from harness.apache import Apache
from harness.configuration import rule
from harness.gateway import Gateway
from harness.http1 import Http1Exchange
from harness.http2 import Http2Connection
from harness.origins import GREETING
from harness.scripted import Listener
from harness.scripted_steps import assert_answered, next_exchange_on_connection
from harness.streams import TLSStream

pytestmark = pytest.mark.through_agent

CERTIFICATE_FOR_ONE_PATH = """
    <Location /index.html>
        SSLVerifyClient require
        Header always set x-client "%{SSL_CLIENT_S_DN_CN}s"
    </Location>
"""


def accept(lab, origin):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(lab.pki.certificate("server"), lab.pki.key("server"))
    context.set_alpn_protocols(["h2", "http/1.1"])
    return TLSStream(origin.accept(), context, None)


@pytest.mark.parametrize("frame", ["RST_STREAM", "GOAWAY"])
def test_a_post_is_repeated_over_http1_and_the_server_is_remembered(lab, protocol, frame):
    """The agent reaches an https:// URL through a tunnel, so there it is the client library that falls back."""
    origin = Listener(lab, scheme="https")
    client = Gateway(lab, servers=[rule(origin)]).client(protocol)
    exchange = client.send("POST", origin.url(), body=b"order")
    connection = lab.own(Http2Connection(accept(lab, origin), is_client=False))
    refused = connection.next_exchange()

    if frame == "GOAWAY":
        connection.send_raw(GoAwayFrame(last_stream_id=0, error_code=ErrorCodes.HTTP_1_1_REQUIRED).serialize())
    else:
        with connection.locked():
            connection.h2.reset_stream(refused.stream_id, ErrorCodes.HTTP_1_1_REQUIRED)

    served = Http1Exchange(accept(lab, origin))
    assert (served.read_request().method, served.read_to_end()) == ("POST", b"order")
    assert_answered(exchange, served)
    exchange = client.send("GET", origin.url("/next"))
    served = next_exchange_on_connection(served)
    assert served.read_request().target == "/next"
    assert_answered(exchange, served)


@pytest.mark.parametrize("protocols", ["http/1.1", "h2 http/1.1"])
def test_a_certificate_is_shown_when_the_server_asks_after_the_handshake(lab, protocols):
    origin = Apache(lab, CERTIFICATE_FOR_ONE_PATH, protocols)
    identity = {"certificate": lab.pki.certificate("bob"), "key": lab.pki.key("bob")}
    client = Gateway(lab, servers=[rule(origin, client_certificate=identity)]).client("h2")

    response = client.get(origin.url("/index.html"))

    assert (response.status, response.headers["x-client"], response.body) == (200, "bob", GREETING)
