"""What old appliances, HTTP/1.0 clients, Java and browsers send, where it can be read in only one way."""

import pytest

from harness.assertions import assert_delivered
from harness.http1 import Http1Exchange
from harness.scripted import Http1Origin
from harness.scripted_steps import assert_answered, gateway_for_origin, next_exchange_on_connection, next_request

pytestmark = pytest.mark.through_agent

OK = b"HTTP/1.1 200 OK\r\n"
ODD_RESPONSES = {
    "bare LF": b"HTTP/1.0 200 OK\nX-Note: a b\nContent-Length: 4\n\npage",
    "no reason phrase": b"HTTP/1.1 200\r\nX-Note: a b\r\nContent-Length: 4\r\n\r\npage",
    "Latin-1 reason phrase": b"HTTP/1.1 200 Tr\xe8s bien\r\nX-Note: a b\r\nContent-Length: 4\r\n\r\npage",
    "folded line": OK + b"X-Note: a\r\n b\r\nContent-Length: 4\r\n\r\npage",
    "equal lengths": OK + b"X-Note: a b\r\nContent-Length: 4\r\nContent-Length: 4\r\n\r\npage",
    "padded values": OK + b"X-Note:\ta b \r\nCONTENT-LENGTH:0004  \r\n\r\npage",
    "odd chunks": OK + b"X-Note: a b\r\nTransfer-Encoding: Chunked\r\n\r\n004;x=y\r\npage\r\n000\r\n\r\n",
    "padded chunk size": OK + b"X-Note: a b\r\nTransfer-Encoding: chunked\r\n\r\n4  \r\npage\r\n0\r\n\r\n",
    "offer of h2": OK + b"X-Note: a b\r\nUpgrade: h2,h2c\r\nConnection: Upgrade\r\nContent-Length: 4\r\n\r\npage",
    "space before a colon": OK + b"X-Note \t: a b\r\nContent-Length: 4\r\n\r\npage",
    "LF and then CRLF": b"HTTP/1.1 200 OK\nX-Note: a b\nContent-Length: 4\r\n\r\npage",
    "CR CR LF": OK + b"X-Note: a b\r\r\nContent-Length: 4\r\n\r\npage",
    "lines that are no fields": OK
    + b" X\r\nX-Note: a b\r\nX Y: z\r\n c\r\n: d\r\njunk\r\nContent-Length: 4\r\n\r\npage",
    "control character": OK + b"X-Note: a b\r\nX-Id: 1\x012\r\nContent-Length: 4\r\n\r\npage",
    "odd status line": b"http/1.1  200OK\r\nX-Note: a b\r\nContent-Length: 4\r\n\r\npage",
    "HTTP/2 in the status line": b"HTTP/2.0 200 OK\r\nX-Note: a b\r\nContent-Length: 4\r\n\r\npage",
    "identity coding": OK + b"X-Note: a b\r\nTransfer-Encoding: identity\r\nContent-Length: 4\r\n\r\npage",
    "chunked twice": OK + b"X-Note: a b\r\n" + b"Transfer-Encoding: chunked\r\n" * 2 + b"\r\n4\r\npage\r\n0\r\n\r\n",
    "chunks with LF": OK + b"X-Note: a b\r\nTransfer-Encoding: chunked\r\n\r\n4\npage\n0\n\n",
}
ODD_REQUESTS = {
    "bare LF": "POST {url} HTTP/1.1\nHost: app.test\nContent-Length: 4\n\nform",
    "empty line first": "\r\nPOST {url} HTTP/1.1\r\nHost: app.test\r\nContent-Length: 4\r\n\r\nform",
    "HTTP/1.0 without Host": "POST {url} HTTP/1.0\r\nContent-length: 4\r\n\r\nform",
    "equal lengths": "POST {url} HTTP/1.1\r\nHost: app.test\r\nContent-Length: 4\r\nContent-Length: 4\r\n\r\nform",
    "odd chunks": "POST {url} HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: Chunked\r\n\r\n04;x\r\nform\r\n0\r\n\r\n",
}


@pytest.fixture
def gateway(lab, scripted_origin):
    return gateway_for_origin(lab, scripted_origin)


def send_raw(gateway, http1, request):
    connection = gateway.client(http1).dial()
    connection.send(request.encode())
    return Http1Exchange(connection)


@pytest.mark.parametrize("oddity", ODD_RESPONSES)
def test_a_nonstandard_response_is_understood(lab, protocol, oddity):
    origin = Http1Origin(lab)
    exchange = gateway_for_origin(lab, origin).client(protocol).send("GET", origin.url())

    next_request(origin).connection.send(ODD_RESPONSES[oddity])

    response = exchange.whole_response()
    assert (response.status, response.headers["x-note"].split(), response.body) == (200, ["a", "b"], b"page")


@pytest.mark.parametrize("oddity", ODD_REQUESTS)
def test_a_nonstandard_request_is_understood(gateway, http1, scripted_origin, oddity):
    exchange = send_raw(gateway, http1, ODD_REQUESTS[oddity].format(url=scripted_origin.url()))
    served = scripted_origin.next_exchange()
    request = served.read_request()

    assert (request.method, request.authority, served.read_to_end()) == ("POST", scripted_origin.authority, b"form")
    assert_answered(exchange, served)


def test_what_browsers_leave_unescaped_in_a_url_stays_so(gateway, protocol, scripted_origin):
    path = "/a|b/[c];jsessionid=1?q={x}^`\\&share=100%"

    gateway.client(protocol).send("GET", scripted_origin.url(path))

    assert scripted_origin.next_exchange().read_request().target == path


@pytest.mark.parametrize(("method", "rest", "target"), [("GET", "", "/"), ("GET", "?q", "/?q"), ("OPTIONS", "", "*")])
def test_a_url_without_a_path_gets_the_right_one(gateway, http1, scripted_origin, method, rest, target):
    gateway.client(http1).send(method, scripted_origin.url(rest))

    assert scripted_origin.next_exchange().read_request().target == target


def test_javas_offer_of_h2c_is_dropped(gateway, http1, scripted_origin):
    offer = [("connection", "Upgrade, HTTP2-Settings"), ("upgrade", "h2c"), ("http2-settings", "AAEAAEAAAAIAAAAB")]

    exchange = gateway.client(http1).send("GET", scripted_origin.url(), [*offer, ("content-length", "0")])

    served = scripted_origin.next_exchange()
    assert not dict(offer).keys() & dict(served.read_request().headers.pairs).keys()
    assert_answered(exchange, served)


def test_names_and_the_reason_phrase_keep_their_spelling_between_http1_peers(lab, http1):
    origin = Http1Origin(lab)
    names = ["SOAPAction", "Content-Type", "X-API-KEY", "Soapaction-2"]
    lines = "".join(f"{name}: 1\r\n" for name in names).encode()

    exchange = gateway_for_origin(lab, origin).client(http1).send("GET", origin.url(), [(name, "1") for name in names])

    served = origin.accept()
    request = served.read_through(b"\r\n\r\n")
    served.send(b"HTTP/1.1 403 Account locked\r\n" + lines + b"Content-Length: 0\r\n\r\n")
    response = exchange.connection.read_through(b"\r\n\r\n")
    assert lines in request
    assert response.startswith(b"HTTP/1.1 403 Account locked\r\n" + lines)
    assert b"sallyport-" not in (request + response).lower()


def test_names_that_came_over_http2_get_their_usual_capitals(lab):
    origin = Http1Origin(lab)
    headers = [("soapaction", "list"), ("if-none-match", "*"), ("x-2fa_code", "1")]

    gateway_for_origin(lab, origin).client("h2").send("GET", origin.url(), headers)

    assert b"\r\nSOAPAction: list\r\nIf-None-Match: *\r\nX-2fa_code: 1\r\n" in origin.accept().read_through(b"\r\n\r\n")


def test_an_http_1_0_client_gets_no_hints_chunks_or_trailers(gateway, http1, scripted_origin):
    exchange = send_raw(gateway, http1, f"GET {scripted_origin.url()} HTTP/1.0\r\n\r\n")
    served = next_request(scripted_origin)

    served.start_response(103, [("link", "</style.css>; rel=preload")])
    served.start_response(200)
    served.send(b"page")
    served.finish([("x-checksum", "1")])

    response = exchange.read_response()
    assert (response.status, exchange.connection.read_to_end()) == (200, b"page")
    assert "transfer-encoding" not in response.headers


def test_an_http_1_0_client_can_tell_that_a_body_is_cut_short(gateway, http1, scripted_origin):
    exchange = send_raw(gateway, http1, f"GET {scripted_origin.url()} HTTP/1.0\r\n\r\n")
    served = next_request(scripted_origin)
    served.start_response(200)
    exchange.read_response()
    assert_delivered(served, exchange, b"the beginning")

    served.abort()

    with pytest.raises(ConnectionError):
        exchange.read_to_end()


def test_an_http_1_0_connection_stays_open_only_while_asked_to(gateway, http1, scripted_origin):
    start = f"GET {scripted_origin.url()} HTTP/1.0\r\n"
    first = send_raw(gateway, http1, start + "Connection: Keep-Alive\r\n\r\n")
    served = next_request(scripted_origin)
    served.respond(200)
    assert first.whole_response().headers["connection"].lower() == "keep-alive"

    first.connection.send(f"{start}\r\n".encode())
    served = next_exchange_on_connection(served)
    served.read_request()

    assert_answered(Http1Exchange(first.connection), served)
    assert first.connection.read_to_end() == b""
