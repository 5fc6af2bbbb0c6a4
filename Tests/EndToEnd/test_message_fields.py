"""Fields and trailers keep their meaning from one HTTP version to the other."""

import base64

import pytest

from harness.assertions import assert_refused
from harness.scripted import H2cOrigin, Http1Origin
from harness.scripted_steps import assert_answered, gateway_for_origin, next_request, respond_with_headers_only
from harness.streams import KiB
from harness.traffic import random_bytes

pytestmark = pytest.mark.through_agent

GRPC_REQUEST = [("content-type", "application/grpc"), ("te", "trailers")]
GRPC_ERROR = [("grpc-status", "5"), ("grpc-message", "no%20such%20page")]


@pytest.fixture
def gateway(lab, scripted_origin):
    return gateway_for_origin(lab, scripted_origin)


def test_cookie_crumbs_reach_an_http1_server_as_one_line(lab):
    origin = Http1Origin(lab)
    crumbs = [("cookie", "a=1"), ("accept", "*/*"), ("cookie", "b=2; c=3"), ("cookie", "d=4")]

    gateway_for_origin(lab, origin).client("h2").send("GET", origin.url(), crumbs)

    assert origin.next_exchange().read_request().headers.all("cookie") == ["a=1; b=2; c=3; d=4"]


def test_repeated_response_headers_are_never_merged(gateway, protocol, scripted_origin):
    headers = [
        ("set-cookie", "a=1; Expires=Wed, 21 Oct 2099 07:28:00 GMT"),
        ("www-authenticate", "Bearer"),
        ("set-cookie", "a=2"),
        ("www-authenticate", 'Basic realm="a, b"'),
    ]
    exchange = gateway.client(protocol).send("GET", scripted_origin.url())

    next_request(scripted_origin).respond(401, headers)

    assert [pair for pair in exchange.whole_response().headers.pairs if pair[0] in dict(headers)] == headers


def test_empty_and_latin_1_values_pass(lab, protocol):
    origin = Http1Origin(lab)
    exchange = gateway_for_origin(lab, origin).client(protocol).send("GET", origin.url(), [("soapaction", "")])
    served = origin.next_exchange()
    assert served.read_request().headers["soapaction"] == ""
    disposition = 'attachment; filename="résumé.doc"'

    served.respond(200, [("content-disposition", disposition)])

    assert exchange.whole_response().headers["content-disposition"] == disposition


def test_te_and_trailers_are_kept(gateway, protocol, scripted_origin):
    exchange = gateway.client(protocol).send("POST", scripted_origin.url(), GRPC_REQUEST, b"question")
    served = scripted_origin.next_exchange()
    assert served.read_request().headers["te"] == "trailers"
    assert served.read_to_end() == b"question"

    served.start_response(200)
    served.send(b"answer")
    served.finish(GRPC_ERROR)

    assert exchange.whole_response().body == b"answer"
    assert exchange.trailers.pairs == GRPC_ERROR


def test_a_headers_only_error_keeps_its_status_in_the_head(gateway, protocol, scripted_origin):
    exchange = gateway.client(protocol).send("POST", scripted_origin.url(), GRPC_REQUEST, b"question")
    served = next_request(scripted_origin)
    served.read_to_end()
    no_body = [("content-length", "0")] if scripted_origin.protocol == "http/1.1" else []

    respond_with_headers_only(served, 200, [*GRPC_ERROR, *no_body])

    response = exchange.whole_response()
    assert set(GRPC_ERROR) <= set(response.headers.pairs)
    assert (response.body, exchange.trailers.pairs) == (b"", [])


def test_a_48_kb_kerberos_ticket_passes(lab, protocol):
    origin = Http1Origin(lab)
    ticket = "Negotiate " + base64.b64encode(random_bytes(36 * KiB)).decode()

    exchange = gateway_for_origin(lab, origin).client(protocol).send("GET", origin.url(), [("authorization", ticket)])

    served = origin.next_exchange()
    assert served.read_request().headers["authorization"] == ticket
    assert_answered(exchange, served)


def test_a_48_kb_value_passes_to_and_from_an_http2_server(lab, protocol):
    origin = H2cOrigin(lab)
    value = base64.b64encode(random_bytes(36 * KiB)).decode()
    client = gateway_for_origin(lab, origin).client(protocol)

    exchange = client.send("GET", origin.url(), [("authorization", f"Bearer {value}")])
    served = origin.next_exchange()
    assert served.read_request().headers["authorization"] == f"Bearer {value}"
    served.respond(200, [("authentication-info", value)])

    assert exchange.whole_response().headers["authentication-info"] == value


def test_a_ticket_beyond_the_limit_gets_431(lab, protocol):
    origin = Http1Origin(lab)
    gateway = gateway_for_origin(lab, origin)
    # In two fields, since the agent has a limit of its own on one.
    ticket = [("authorization", "Negotiate " + base64.b64encode(random_bytes(25 * KiB)).decode())]

    assert_refused(gateway, gateway.client(protocol).get(origin.url(), ticket * 2), "head_too_large")
    assert not origin.has_pending_connection
