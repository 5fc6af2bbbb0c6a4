"""Steps that scenarios with a scripted origin repeat."""

from harness.configuration import rule
from harness.gateway import Gateway
from harness.http1 import Http1Exchange


def gateway_for_origin(lab, origin, **overrides):
    """Starts a gateway that speaks the scripted origin's HTTP version to it."""
    return Gateway(lab, servers=[rule(origin, protocol=origin.protocol)], **overrides)


def next_request(origin):
    """Returns the origin's next exchange, after reading its request headers."""
    served = origin.next_exchange()
    served.read_request()
    return served


def next_exchange_on_connection(served):
    """Returns the next exchange on the connection that carried `served`."""
    if isinstance(served, Http1Exchange):
        return Http1Exchange(served.connection)
    return served.connection.next_exchange()


def assert_answered(exchange, served, body=b"fine"):
    served.respond(200, body=body)
    response = exchange.whole_response()
    assert (response.status, response.body) == (200, body)


def respond_with_headers_only(served, status, headers=()):
    """Sends a response without a body or framing header. On HTTP/2, HEADERS ends the stream."""
    if isinstance(served, Http1Exchange):
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers)
        served.connection.send(f"HTTP/1.1 {status} Scripted\r\n{lines}\r\n".encode())
    else:
        served.finish([(":status", str(status)), *headers])
