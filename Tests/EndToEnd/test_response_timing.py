"""Responses that come before the request has ended, in several heads, or with long pauses."""

import pytest

from harness.assertions import assert_delivered, last_attempt
from harness.commands import command
from harness.configuration import rule
from harness.gateway import Gateway
from harness.origins import Nginx
from harness.scripted import Http1Origin
from harness.scripted_steps import assert_answered, gateway_for_origin, next_request
from harness.streams import GiB, MiB
from harness.tools import curl
from harness.traffic import flood

pytestmark = pytest.mark.through_agent

EXPECTING_FOUR_BYTES = [("expect", "100-continue"), ("content-length", "4")]
HINTS = ["</style.css>; rel=preload; as=style", "</app.js>; rel=preload; as=script"]


@pytest.fixture
def gateway(lab, scripted_origin):
    return gateway_for_origin(lab, scripted_origin)


def test_a_withheld_body_is_asked_for_by_the_server(gateway, protocol, scripted_origin):
    exchange = gateway.client(protocol).begin("PUT", scripted_origin.url(), EXPECTING_FOUR_BYTES)
    served = scripted_origin.next_exchange()
    assert served.read_request().headers["expect"] == "100-continue"

    served.start_response(100)
    assert exchange.read_response().status == 100
    exchange.send(b"body")
    exchange.finish()

    assert served.read_to_end() == b"body"
    assert_answered(exchange, served)


def test_a_withheld_body_is_declined_by_the_server(gateway, protocol, scripted_origin):
    exchange = gateway.client(protocol).begin("PUT", scripted_origin.url(), EXPECTING_FOUR_BYTES)

    next_request(scripted_origin).respond(413, body=b"no room")

    response = exchange.whole_response()
    assert (response.status, response.body) == (413, b"no room")


def test_a_client_need_not_wait_for_a_100_that_never_comes(gateway, protocol, scripted_origin):
    exchange = gateway.client(protocol).begin("PUT", scripted_origin.url(), EXPECTING_FOUR_BYTES)
    served = next_request(scripted_origin)

    exchange.send(b"body")
    exchange.finish()

    assert served.read_to_end() == b"body"
    assert_answered(exchange, served)


def test_an_early_401_reaches_a_client_whose_upload_is_stalled(gateway, protocol, scripted_origin):
    exchange = gateway.client(protocol).begin("PUT", scripted_origin.url(), [("content-length", str(GiB))])
    served = next_request(scripted_origin)
    flood(exchange).wait_until_stalled()

    served.respond(401, [("www-authenticate", 'Basic realm="files"')], b"who are you?")

    response = exchange.whole_response()
    assert (response.status, response.body) == (401, b"who are you?")


def test_an_early_401_survives_the_server_dropping_the_upload(gateway, protocol, scripted_origin):
    exchange = gateway.client(protocol).begin("PUT", scripted_origin.url(), [("content-length", str(GiB))])
    served = next_request(scripted_origin)
    flood(exchange).wait_until_stalled()

    if scripted_origin.protocol == "h2c":
        with served.connection.locked():
            served.respond(401, body=b"who are you?")
            served.connection.h2.reset_stream(served.stream_id)
    else:
        served.respond(401, body=b"who are you?")
        served.abort()

    response = exchange.whole_response()
    assert (response.status, response.body) == (401, b"who are you?")


@pytest.mark.parametrize("spoken", ["http/1.1", "h2c"])
def test_curl_gets_the_early_401_of_nginx(lab, spoken):
    origin = Nginx(lab, http2=spoken == "h2c", extra="return 401 'who are you?';")
    gateway = Gateway(lab, servers=[rule(origin, protocol=spoken)])
    upload = lab.folder / "upload"
    with upload.open("wb") as file:
        file.truncate(200 * MiB)

    result = curl(gateway, "--header", "Expect:", "--upload-file", upload, "--write-out", " %{http_code}", origin.url())

    assert (result.returncode, result.stdout) == (0, "who are you? 401")


def test_each_early_hint_arrives_before_the_response_exists(gateway, protocol, scripted_origin):
    exchange = gateway.client(protocol).send("GET", scripted_origin.url())
    served = next_request(scripted_origin)

    for link in HINTS:
        served.start_response(103, [("link", link)])
        hint = exchange.read_response()
        assert (hint.status, hint.headers["link"]) == (103, link)

    assert_answered(exchange, served)
    assert last_attempt(gateway.record())["response"]["status"] == 200


def test_early_hints_lose_their_hop_by_hop_headers(lab, protocol):
    origin = Http1Origin(lab)
    exchange = gateway_for_origin(lab, origin).client(protocol).send("GET", origin.url())
    hop_by_hop = "Connection: x-hop\r\nX-Hop: 1\r\nKeep-Alive: timeout=5\r\n"
    hints = "".join(f"HTTP/1.1 103 Early Hints\r\nLink: {link}\r\n{hop_by_hop}\r\n" for link in HINTS)

    next_request(origin).connection.send(f"{hints}HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\npage".encode())

    for link in HINTS:
        hint = exchange.read_response()
        assert (hint.status, [pair for pair in hint.headers.pairs if pair[0] not in ("via", ":status")]) == (
            103,
            [("link", link)],
        )
    response = exchange.whole_response()
    assert (response.status, response.body, response.headers.all("link")) == (200, b"page", [])


def test_a_server_sent_event_arrives_at_once(lab, protocol, scripted_origin):
    client = gateway_for_origin(lab, scripted_origin).client(protocol)
    events = client.send("GET", scripted_origin.url("/events"), [("accept", "text/event-stream")])
    served = next_request(scripted_origin)
    served.start_response(200, [("content-type", "text/event-stream")])
    assert events.read_response().headers["content-type"] == "text/event-stream"
    assert_delivered(served, events, b"id: 1\ndata: first\n\n")

    assert_delivered(served, events, b"id: 2\ndata: second\n\n")
    served.finish()
    assert events.read_to_end() == b""


def test_a_tunnels_handshake_is_kept_out_of_the_latency_of_requests(lab):
    origin = Nginx(lab, "https")
    gateway = Gateway(lab, servers=[rule(origin)])

    curl(gateway, origin.url()).check_returncode()

    gateway.admin.expect_metric("sallyport_tunnel_handshake_seconds_count", 1)
    phases = {each.labels["phase"] for each in gateway.admin.samples() if "phase" in each.labels and each.value}
    assert "connect" in phases
    assert not phases & {"request", "wait", "response"}
    line = command(gateway.file, "tail", "--no-follow").stdout
    assert ("handshake" in line, "wait" in line) == (True, False)
