"""Requests inside a terminated tunnel go the way of forwarded ones."""

import grpc
import jwt
import pytest

from harness.assertions import assert_refused, last_attempt
from harness.browser_app import WebApp
from harness.configuration import STAFF_TOKEN, on_loopback, rule
from harness.forwarder import Forwarder
from harness.grpc_service import GrpcServer, read_bytes
from harness.origins import GREETING, NAME, ClosedPort, Nghttpd, Nginx
from harness.portal import Page
from harness.scripted import Http1Origin, Listener
from harness.scripted_steps import assert_answered
from harness.streams import MiB
from harness.termination import HTML, client_inside, client_on, open_websocket, terminating_gateway
from harness.traffic import random_bytes
from harness.waiting import WAIT_TIMEOUT

ALICE = "alice@corp.example"

inner_protocols = pytest.mark.parametrize("inner", ["http/1.1", "h2"])


@inner_protocols
def test_each_request_has_its_own_record_and_uses_the_pool(lab, protocol, inner):
    origin = Nginx(lab, "https", http2=True)
    gateway = terminating_gateway(lab, rule(origin), workers=1)
    first, second = (client_inside(gateway.client(protocol), origin, inner) for _ in range(2))

    responses = [client.get(origin.url("/index.html")) for client in (first, second)]

    assert [(each.status, each.body, each.headers["x-protocol"]) for each in responses] == [
        (200, GREETING, "HTTP/2.0")
    ] * 2
    assert responses[0].headers["x-connection"] == responses[1].headers["x-connection"]
    assert [each["isTerminated"] for each in gateway.admin.api("GET", "tunnels")["tunnels"]] == [True, True]
    (record,) = gateway.admin.transactions(f"?id={second.tunnel_id}")
    assert (record["kind"], record["tunnelId"], record["user"]) == ("request", second.tunnel_id, ALICE)
    assert (record["clientProtocol"], last_attempt(record)["request"]["url"]) == (inner, origin.url("/index.html"))
    assert last_attempt(record)["isReusedConnection"]

    if inner == "h2":
        # After this, the connection's own thread has nothing left to write.
        second.connection.ping()
    second.stream.finish()
    (tunnel,) = (each for each in gateway.records(3) if each["kind"] == "tunnel")
    assert (tunnel["id"], tunnel["outcome"], tunnel["isTerminated"]) == (second.tunnel_id, "ok", True)


@inner_protocols
def test_large_bodies_pass_both_ways(lab, protocol, inner):
    origin = Nginx(lab, "https")
    client = client_inside(terminating_gateway(lab, rule(origin)).client(protocol), origin, inner)
    body = random_bytes(5 * MiB)

    assert client.request("PUT", origin.url("/large"), body=body).status == 201
    assert client.get(origin.url("/large")).body == body


@inner_protocols
def test_plain_http_is_read_too_and_stays_plain(lab, inner):
    plain, secure = Nginx(lab), ClosedPort(lab)
    gateway = terminating_gateway(lab, rule(plain), rule(secure, tls="required"))

    response = client_inside(gateway.client("h2"), plain, inner, has_tls=False).get(plain.url())

    assert response.body == GREETING
    assert last_attempt(gateway.record())["request"]["url"] == plain.url()
    refusal = client_inside(gateway.client("h2"), secure, inner, has_tls=False).get(secure.url())
    assert_refused(gateway, refusal, "plaintext_refused")


@inner_protocols
def test_a_request_is_bound_to_the_tunnels_identity_host_and_port(lab, inner):
    app, neighbour = WebApp(lab, NAME), Listener(lab, scheme="https")
    servers = rule(app, neighbour, identity="assertion", tls="required"), rule(app, host="*.app.test")
    gateway = terminating_gateway(lab, *servers, dns=on_loopback(NAME, "other.app.test"))
    client = client_inside(gateway.client("h2"), app, inner)

    for url in neighbour.url(), f"https://other.app.test:{app.port}/", f"https://{NAME}/":
        assert assert_refused(gateway, client.get(url), "misdirected")["tunnelId"] == client.tunnel_id
    forgeries = [("proxy-authorization", f"Bearer {STAFF_TOKEN}"), ("sallyport-assertion", "forged")]
    assert client.get(f"https://APP.test.:{app.port}/", forgeries).status == 200

    (request,) = app.requests
    (assertion,) = request.headers.get_all("sallyport-assertion")
    assert jwt.decode(assertion, options={"verify_signature": False})["sub"] == ALICE
    assert "proxy-authorization" not in request.headers
    assert not neighbour.has_pending_connection


def test_no_request_turns_the_tunnels_tls_into_plaintext(lab):
    origin = Listener(lab)
    gateway = terminating_gateway(lab, rule(origin, tls="optional"))

    assert_refused(gateway, client_inside(gateway.client("h2"), origin, "h2").get(origin.url()), "misdirected")
    stream = client_inside(gateway.client("h2"), origin, "http/1.1").stream
    stream.send(f"GET {origin.url()} HTTP/1.1\r\nHost: {origin.authority}\r\n\r\n".encode())
    assert stream.read_through(b"\r\n").startswith(b"HTTP/1.1 421 ")
    assert not origin.has_pending_connection

    client_inside(gateway.client("h2"), origin, "h2").send("GET", f"https://{origin.authority}/")
    assert origin.accept().read(2) == b"\x16\x03"


def test_offload_sends_plaintext_and_keeps_the_client_on_https(lab):
    origin = Http1Origin(lab)
    gateway = terminating_gateway(lab, rule(origin, tls="offload"))
    own = f"https://{origin.authority}"

    exchange = client_inside(gateway.client("h2"), origin, "h2").send("POST", f"{own}/form", [("origin", own)])
    served = origin.next_exchange()
    assert served.read_request().headers["origin"] == origin.url("")
    served.respond(303, [("location", origin.url("/done?a=1"))])

    assert exchange.whole_response().headers["location"] == f"{own}/done?a=1"


@pytest.mark.parametrize(
    ("server", "settings", "outcome"),
    [
        ({"certificate": "unknown-server"}, {}, "tls_certificate_error"),
        ({"certificate": "misnamed-server"}, {}, "tls_certificate_error"),
        ({}, {"pins": "sha256//" + "A" * 43 + "="}, "tls_certificate_error"),
        ({"versions": "TLSv1.1"}, {}, "tls_protocol_blocked"),
    ],
)
def test_the_server_is_verified_as_ever(lab, server, settings, outcome):
    origin = Nginx(lab, "https", **server)
    gateway = terminating_gateway(lab, rule(origin, **settings))

    assert_refused(gateway, client_inside(gateway.client("h2"), origin, "h2").get(origin.url()), outcome)


def test_a_request_is_sent_again_when_a_pooled_connection_was_stale(lab):
    origin = Http1Origin(lab)
    gateway = terminating_gateway(lab, rule(origin))
    client = client_inside(gateway.client("h2"), origin, "h2", has_tls=False)
    first = client.send("GET", origin.url())
    stale = origin.next_exchange()
    stale.read_request()
    assert_answered(first, stale)

    second = client.send("GET", origin.url())
    stale.connection.read_through(b"\r\n\r\n")
    stale.abort()
    fresh = origin.next_exchange()
    fresh.read_request()

    assert_answered(second, fresh)
    assert len(gateway.records(2)[1]["transactionMetrics"]) == 2


@inner_protocols
def test_a_websocket_works(lab, protocol, inner):
    app = WebApp(lab, NAME)
    gateway = terminating_gateway(lab, rule(app))
    client = client_inside(gateway.client(protocol), app, inner)

    open_websocket(client, app.url("/echo"))

    tunnels = gateway.admin.api("GET", "tunnels")["tunnels"]
    assert {each.get("tunnelId") for each in tunnels} == {None, client.tunnel_id}


def test_grpc_works(lab):
    server = GrpcServer(lab)
    gateway = terminating_gateway(lab, rule(server))
    trust = grpc.ssl_channel_credentials(read_bytes(lab.termination_ca))
    channel = lab.own(grpc.secure_channel(server.authority, trust, [("grpc.http_proxy", Forwarder(gateway).url)]))

    assert list(channel.stream_stream("/Words/Shout")(iter([b"a", b"b"]), WAIT_TIMEOUT)) == [b"A", b"B"]
    with pytest.raises(grpc.RpcError) as failure:
        list(channel.unary_stream("/Words/Fail")(b"word", WAIT_TIMEOUT))

    assert failure.value.code() == grpc.StatusCode.NOT_FOUND
    urls = [last_attempt(each)["request"]["url"] for each in gateway.records(2)]
    assert urls == [server.url("/Words/Shout"), server.url("/Words/Fail")]


def test_pushes_are_relayed_or_stored_unless_their_path_is_closed(lab):
    origin = Nghttpd(lab, options=["--push=/index.html=/style.css,/secret.css"])
    for name in "style.css", "secret.css":
        (origin.files / name).write_text(name)
    gateway = terminating_gateway(lab, rule(origin, paths=[{"prefix": "/secret.css", "allow": "user:bob"}]))

    client = client_inside(gateway.client("h2"), origin, "h2")
    client.get(origin.url("/index.html"))
    pushed = client.connection.next_exchange()
    assert (pushed.read_request().target, pushed.whole_response().body) == ("/style.css", b"style.css")
    pushes = {each["outcome"]: each["tunnelId"] for each in gateway.records(3) if each["kind"] == "push"}
    assert pushes == {"ok": client.tunnel_id, "push_refused": client.tunnel_id}

    client = client_inside(gateway.client("h2"), origin, "http/1.1")
    client.get(origin.url("/index.html"))
    assert client.get(origin.url("/style.css")).body == b"style.css"
    gateway.admin.expect_metric("sallyport_pushes_used_total", 1)


@inner_protocols
def test_a_refused_user_is_told_inside_the_tunnel_and_nothing_is_resolved_or_dialled(lab, inner):
    origin = Listener(lab, scheme="https")
    gateway = terminating_gateway(lab, rule(origin, host="*.app.test"))
    url = origin.url("/<script>", "unresolved.app.test")
    client = client_inside(gateway.client("h2", certificate="bob"), origin, inner, "unresolved.app.test")

    for accept in [], [("accept", "*/*")], [("accept", "application/json, text/html;q=0")]:
        assert_refused(gateway, client.get(url, accept), "not_allowed")
    page = Page(client.get(url, HTML))

    assert (page.status, page.one(id="reason").text) == (403, "You are not allowed to reach this server on this port.")
    assert page.one(id="reference").text == gateway.record_of(page.response)["id"]
    assert "not_allowed" in page.response.headers["proxy-status"]
    assert (page.all("script"), lab.dns.queries, origin.has_pending_connection) == ([], [], False)


def test_a_server_that_is_down_gets_a_page_in_a_tunnel_and_when_forwarded(lab, protocol):
    origin = ClosedPort(lab)
    gateway = terminating_gateway(lab, rule(origin))
    inside = client_inside(gateway.client(protocol), origin, protocol)

    for response in inside.get(f"https://{origin.authority}/", HTML), gateway.client(protocol).get(origin.url(), HTML):
        page = Page(response)
        assert (page.status, page.one(id="reason").text) == (502, "The server refused the connection.")
        assert "connection_refused" in response.headers["proxy-status"]
    assert_refused(gateway, gateway.client(protocol, certificate=None).get(origin.url(), HTML), "unauthenticated")


def test_an_http_1_0_request_needs_no_host(lab):
    origin = Nginx(lab)
    tunnel = terminating_gateway(lab, rule(origin)).client("h2").tunnel(origin.authority)

    tunnel.finish_with(b"GET / HTTP/1.0\r\n\r\n")

    assert tunnel.read_to_end().endswith(GREETING)


def test_a_request_may_come_with_the_connect(lab, protocol):
    origin = Nginx(lab)
    gateway = terminating_gateway(lab, rule(origin))
    request = f"GET / HTTP/1.1\r\nHost: {origin.authority}\r\n\r\n".encode()

    tunnel = gateway.client(protocol).tunnel(origin.authority, payload=request)

    assert tunnel.read_through(GREETING).startswith(b"HTTP/1.1 200 ")
    assert client_on(lab, tunnel, "http/1.1").get(origin.url()).body == GREETING
